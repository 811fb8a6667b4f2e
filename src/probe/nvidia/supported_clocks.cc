#include "probe/nvidia/supported_clocks.h"

#include <algorithm>

namespace gpuward::probe::nvidia {
namespace {

constexpr unsigned kMaxClocks = 1024;

template <typename Function, typename... Inputs>
NvmlResult<std::vector<unsigned>> ListClocks(const Function& function, Inputs... inputs) {
  std::vector<unsigned> megahertz(kMaxClocks);
  unsigned count = kMaxClocks;
  const Return status = function(inputs..., &count, megahertz.data());
  if (status != Return::kSuccess) return std::unexpected(status);
  megahertz.resize(std::min(count, kMaxClocks));
  std::ranges::sort(megahertz, std::greater());
  return megahertz;
}

void Append(std::vector<ClockRun>& runs, unsigned memory, unsigned core) {
  if (!runs.empty() && runs.back().memory == memory) {
    ClockRun& run = runs.back();
    if (run.count == 1) run.step = run.highest - core;
    if (run.highest - run.count * run.step == core) {
      ++run.count;
      return;
    }
  }
  runs.push_back({memory, core, 0, 1});
}

}  // namespace

NvmlResult<std::vector<ClockRun>> ReadSupportedClocks(const NvmlLibrary& nvml, Device device) {
  const auto memory_clocks = ListClocks(nvml.DeviceGetSupportedMemoryClocks, device);
  if (!memory_clocks) return std::unexpected(memory_clocks.error());
  std::vector<ClockRun> runs;
  for (const unsigned memory : *memory_clocks) {
    const auto core_clocks = ListClocks(nvml.DeviceGetSupportedGraphicsClocks, device, memory);
    if (!core_clocks) return std::unexpected(core_clocks.error());
    for (const unsigned core : *core_clocks) Append(runs, memory, core);
  }
  return runs;
}

}  // namespace gpuward::probe::nvidia
