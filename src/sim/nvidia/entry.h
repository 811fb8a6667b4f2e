// What every function of the stand-in NVML goes through: counting, latency and faults.
#pragma once

#include <cmath>
#include <functional>
#include <limits>
#include <span>
#include <string_view>

#include "sim/state.h"

#pragma GCC visibility push(default)
namespace gpuward::nvml {
extern "C" {
#define GPUWARD_DECLARE(name, parameters) Return nvml##name parameters;
GPUWARD_NVML_FUNCTIONS(GPUWARD_DECLARE)
GPUWARD_NVML_CLIENT_FUNCTIONS(GPUWARD_DECLARE)
#undef GPUWARD_DECLARE
const char* nvmlErrorString(Return status);
const char* gpuwardSimulatedScenario();
}
}  // namespace gpuward::nvml
#pragma GCC visibility pop

namespace gpuward::sim {

using nvml::Return;

/// What a handle stands for, at the moment of a call.
struct CallTarget {
  bool MigIsOn() const { return gpu["partitioning_enabled"].idle != 0; }

  /// Stores a value in NVML's unit, which is `per` of ours, unless the value is set to fail.
  template <typename Number>
  Return ReturnValue(ValueKey key, Number* out, double per = 1) const {
    return Store(gpu[key].status, gpu.At(key, now) / per, out);
  }

  template <typename Number>
  static Return Store(Return status, double value, Number* out) {
    constexpr double kMaxValue = sizeof(Number) == 8 ? 9e18 : std::numeric_limits<unsigned>::max();
    if (status == Return::kSuccess)
      *out = static_cast<Number>(std::llround(std::min(value, kMaxValue)));
    return status;
  }

  SimState& state;
  SimGpu& gpu;
  int mig_slot;  ///< -1 for the whole GPU.
  double now;
};

/// For a call that is about no one GPU.
Return OnDriver(NvmlCall call, const std::function<Return(SimState&)>& body);

/// For a call that takes a GPU's handle or a MIG instance's.
Return OnDevice(NvmlCall call, nvml::Device device, const std::function<Return(const CallTarget&)>& body);

/// For a call that a MIG instance does not support.
Return OnGpu(NvmlCall call, nvml::Device device, const std::function<Return(const CallTarget&)>& body);

/// The whole of a call that gives one value.
template <typename Number>
Return ReturnValue(NvmlCall call, nvml::Device device, ValueKey key, Number* out, double per = 1) {
  return OnGpu(call, device, [&](const CallTarget& t) { return t.ReturnValue(key, out, per); });
}

nvml::Device HandleOf(const SimState& state, const SimGpu& gpu, int mig_slot = -1);

/// Null for a handle that this library did not give out.
SimGpu* GpuOf(SimState& state, nvml::Device device);

/// The GPUs as they were when this process initialised NVML, by index.
std::span<SimGpu* const> ListedGpus();

Return CopyText(std::string_view text, char* buffer, unsigned size);

/// Whether the caller may see into all MIG instances through their GPU's handle.
bool IsPrivileged();

int DriverBranch(const SimState& state);

}  // namespace gpuward::sim
