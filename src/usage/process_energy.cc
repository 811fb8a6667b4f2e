#include "usage/process_energy.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace gpuward {

void ProcessEnergyCounters::Update(Node& node, std::span<const DeviceInterval> intervals) {
  for (const DeviceInterval& device : intervals) {
    // While no agent ran, a client may have counted that time itself, with an agent on demand.
    if (device.IsPartitioned() || device.gap == GapCause::kNoAgent) continue;
    const double joules = device.interval.totals[UsageTotal::kEnergy].value_or(0);
    const std::string partition_uuid = device.PartitionUuid();
    for (const EnergyShare& share : device.shares) {
      const Process& process = share.process;
      Counter& counter =
          gpus_[device.gpu->identity.uuid][{partition_uuid, process.pid, process.started_at}];
      counter = {{process.pid, process.started_at, process.uid, partition_uuid,
                  counter.count.joules + share.fraction * joules,
                  counter.count.split_methods | share.split_methods},
                 device.gpu->sample.read_at};
    }
  }
  std::erase_if(gpus_, [&](const auto& entry) { return !FindGpu(node.gpus, entry.first); });
  for (const DeviceInterval& device : intervals) {
    if (!device.partition) DropExited(gpus_[device.Uuid()], device.gpu->sample.read_at);
  }
  for (Gpu& gpu : node.gpus) {
    gpu.process_energy.clear();
    for (const Counter& counter : gpus_[gpu.identity.uuid] | std::views::values)
      gpu.process_energy.push_back(counter.count);
  }
}

void ProcessEnergyCounters::DropExited(Counters& counters, std::chrono::nanoseconds read_at) {
  std::vector<std::chrono::nanoseconds> exit_times;
  for (const Counter& counter : counters | std::views::values) {
    if (counter.added_at < read_at) exit_times.push_back(counter.added_at);
  }
  std::ranges::sort(exit_times, std::greater());
  auto too_old = read_at - kRetentionAfterExit;
  if (exit_times.size() > kMaxExitedPerGpu)
    too_old = std::max(too_old, exit_times[kMaxExitedPerGpu]);
  std::erase_if(counters, [&](const auto& entry) { return entry.second.added_at <= too_old; });
}

void ProcessEnergyReader::AddShares(DeviceInterval& device, const Attribution& attribution,
                                    int agent_pid) {
  const double joules = device.interval.totals[UsageTotal::kEnergy].value_or(0);
  if (joules <= 0) return;  // Any rise in the counters is added to the next interval.
  PreviousCounts& now = devices_[device.Uuid()];
  PreviousCounts before = std::exchange(now, {agent_pid, {}});
  if (before.agent_pid != agent_pid) before.joules.clear();
  for (const ProcessEnergy& count : device.gpu->process_energy) {
    const Process process{.pid = count.pid, .uid = count.uid, .started_at = count.started_at};
    if (count.partition_uuid != device.PartitionUuid() || attribution.share_of(process) == 0)
      continue;
    const std::pair key(count.pid, count.started_at);
    now.joules[key] = count.joules;
    // If a counter has fallen, the agent dropped it and then started it again from zero.
    const double earlier = before.joules[key] <= count.joules ? before.joules[key] : 0;
    if (count.joules > earlier)
      device.shares.push_back({process, (count.joules - earlier) / joules, count.split_methods});
  }
}

}  // namespace gpuward
