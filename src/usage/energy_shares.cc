#include "usage/energy_shares.h"

#include <algorithm>
#include <ranges>

namespace gpuward {
namespace {

using Period = DeviceInterval::Period;
using Activities = std::map<std::uint32_t, ProcessActivity>;

struct Split {
  SplitMethod method;
  std::vector<double> fractions;  // One for each process of the period.
};

/// Divides a period among its processes in proportion to `amount_of` each process. Returns nothing
/// if any amount is unknown, or if the total is zero.
std::optional<Split> SplitBy(SplitMethod method, const Period& period, double min_total,
                             const auto& amount_of) {
  Split split{method, {}};
  double total = 0;
  for (const Process& process : period.processes) {
    const std::optional<double> amount = amount_of(process);
    if (!amount) return std::nullopt;
    total += split.fractions.emplace_back(*amount);
  }
  total = std::max(total, min_total);
  if (total <= 0) return std::nullopt;
  for (double& fraction : split.fractions) fraction /= total;
  return split;
}

/// `unlisted` is the number of processes that were counted but not listed. They are assumed to
/// account for all of the device's utilization and memory that the listed processes do not.
Split SplitOf(const Period& period, const Activities& activities, double unlisted,
              const Interval& interval) {
  const auto of_device = [&](Metric metric) {
    return unlisted > 0 ? interval[metric].value_or(0) : 0;
  };
  if (auto split = SplitBy(SplitMethod::kUtilization, period, of_device(Metric::kUtilization),
                           [&](const Process& p) { return activities.at(p.pid).utilization; }))
    return *std::move(split);
  if (auto split = SplitBy(SplitMethod::kMemory, period, of_device(Metric::kMemoryUsed),
                           [](const Process& p) { return p.memory_used_bytes; }))
    return *std::move(split);
  const std::size_t listed = period.processes.size();
  return {SplitMethod::kEqual, std::vector(listed, 1 / (static_cast<double>(listed) + unlisted))};
}

}  // namespace

Activities ProcessActivitiesIn(const DeviceInterval& device) {
  Activities all;
  for (const Period& period : device.periods) {
    for (const Process& process : period.processes) {
      ProcessActivity& activity = all[process.pid];
      // A process has no name in the periods that were recorded after it exited.
      if (activity.process == nullptr || !process.name.empty()) activity.process = &process;
      if (process.utilization_ratio) activity.utilization = process.utilization_ratio;
      activity.weight = std::min(activity.weight + device.WeightOf(period), 1.0);
    }
  }
  // No round measures the last work of a process that has exited, so its earlier utilization is
  // used. An earlier utilization of zero says nothing about that work, and counts as unknown.
  for (auto& [pid, activity] : all) {
    if (activity.utilization == 0 &&
        std::ranges::count(device.gpu->sample.processes, pid, &Process::pid) == 0) {
      activity.utilization.reset();
    }
  }
  return all;
}

double CountUnlistedProcesses(const DeviceInterval& device) {
  const auto listed = std::ranges::count_if(device.gpu->sample.processes, [&](const Process& p) {
    return device.partition == nullptr || p.partition_uuid == device.partition->uuid;
  });
  const double counted = device.CurrentReadings()[Metric::kRunningProcesses].value_or(0);
  return std::max(counted - static_cast<double>(listed), 0.0);
}

void DivideEnergy(DeviceInterval& device) {
  const Activities activities = ProcessActivitiesIn(device);
  const double unlisted = CountUnlistedProcesses(device);
  std::map<std::uint32_t, EnergyShare> shares;
  device.idle_fraction = 0;
  for (const Period& period : device.periods) {
    const double weight = device.WeightOf(period);
    if (period.processes.empty()) {
      if (unlisted == 0) device.idle_fraction += weight;
      continue;
    }
    const Split split = SplitOf(period, activities, unlisted, device.interval);
    const bool shared = period.processes.size() > 1 || unlisted > 0;
    for (std::size_t i = 0; i < period.processes.size(); ++i) {
      EnergyShare& share = shares[period.processes[i].pid];
      share.fraction += weight * split.fractions[i];
      if (shared) share.split_methods |= BitOf(split.method);
    }
  }
  device.shares.clear();
  for (auto& [pid, share] : shares) {
    share.process = *activities.at(pid).process;
    device.shares.push_back(std::move(share));
  }
}

}  // namespace gpuward
