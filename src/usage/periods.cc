#include "usage/periods.h"

#include <algorithm>

namespace gpuward {
namespace {

using namespace std::chrono_literals;
using Period = DeviceInterval::Period;

/// Whether a glimpse would list the process if it were still there. Only rounds read fdinfo, which
/// is the sole source for Intel's processes and for AMD's graphics processes.
bool GlimpsesList(const Gpu& gpu, const Process& process) {
  if (gpu.vendor == Vendor::kAmd)
    return process.Has(ContextKind::kCompute) || process.contexts == 0;
  return gpu.vendor == Vendor::kNvidia;
}

/// How long a change has usually been there when it is first seen: half of the time between two
/// glimpses, or half of a second where only rounds list processes.
std::chrono::milliseconds UsualDelay(const Gpu& gpu) {
  return gpu.vendor == Vendor::kIntel ? 500ms : 50ms;
}

std::vector<Process> OnDevice(std::vector<Process> processes, const Partition* partition) {
  if (partition) {
    std::erase_if(processes, [&](const Process& p) { return p.partition_uuid != partition->uuid; });
  }
  return processes;
}

/// The list after a glimpse, which speaks for one partition and for the processes that it can see.
std::vector<Process> After(const MemorySample& memory_sample, const Gpu& gpu,
                           std::vector<Process> processes) {
  std::erase_if(processes, [&](const Process& process) {
    return process.partition_uuid == memory_sample.partition_uuid &&
           (GlimpsesList(gpu, process) ||
            std::ranges::count(memory_sample.processes, process.pid, &Process::pid) > 0);
  });
  processes.insert(processes.end(), memory_sample.processes.begin(), memory_sample.processes.end());
  return processes;
}

/// For a gap in which nothing saw processes come or go. Those from before it count for all of it,
/// and those that are there after it count from the time that they started.
void AddArrivals(std::vector<Process> after, const Node& node, std::vector<Period>& periods) {
  std::ranges::sort(after, {}, &Process::started_at);
  for (Process& process : after) {
    Period next = periods.back();
    if (std::ranges::count(next.processes, process.pid, &Process::pid) > 0) continue;
    next.start = next.seen_at =
        std::clamp(WallTimeOf(node, process.started_at), next.start, next.end);
    next.processes.push_back(std::move(process));
    periods.back().end = next.start;
    if (periods.back().start == next.start) periods.pop_back();
    periods.push_back(std::move(next));
  }
}

}  // namespace

std::vector<Period> PeriodsOf(const DeviceInterval& device, const LastRound& before,
                              const Node& node) {
  const Interval& interval = device.interval;
  const std::string partition_uuid = device.PartitionUuid();
  const auto memory = before.memory_used_bytes.find(partition_uuid);
  std::vector<Period> periods{
      {interval.start, interval.end, interval.start, OnDevice(before.processes, device.partition),
       memory == before.memory_used_bytes.end() ? std::nullopt : memory->second}};
  if (device.gap && device.gpu->sample.memory_samples.empty()) {
    AddArrivals(OnDevice(device.gpu->sample.processes, device.partition), node, periods);
    return periods;
  }
  const auto add = [&](WallTime seen_at, std::vector<Process> processes,
                       std::optional<double> bytes) {
    const WallTime earlier = periods.back().seen_at;
    seen_at = std::clamp(seen_at, earlier, interval.end);
    const WallTime start =
        std::max(seen_at - UsualDelay(*device.gpu), earlier + (seen_at - earlier) / 2);
    periods.back().end = start;
    periods.push_back({start, interval.end, seen_at, std::move(processes), bytes});
  };
  for (const MemorySample& memory_sample : device.gpu->sample.memory_samples) {
    const bool of_this_device = memory_sample.partition_uuid == partition_uuid;
    if (device.partition && !of_this_device) continue;
    add(WallTimeOf(node, memory_sample.at),
        After(memory_sample, *device.gpu, periods.back().processes),
        of_this_device ? memory_sample.memory_used_bytes : periods.back().memory_used_bytes);
  }
  const Reading& bytes = device.CurrentReadings()[Metric::kMemoryUsed];
  add(interval.end, OnDevice(device.gpu->sample.processes, device.partition),
      bytes ? std::optional(*bytes) : std::nullopt);
  return periods;
}

}  // namespace gpuward
