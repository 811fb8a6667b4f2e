#include "usage/meter.h"

#include <algorithm>
#include <climits>
#include <ranges>
#include <tuple>

#include "usage/energy_shares.h"

namespace gpuward {
namespace {

using enum Metric;

constexpr std::array kActivityMetrics{kUtilization, kSmActive, kTensorActive, kMemoryBusy};

/// A process in an interval, and the share of it that belongs to the consumer.
struct AttributedProcess {
  ProcessActivity activity;
  double attribution = 0;
};
using AttributedProcesses = std::map<std::uint32_t, AttributedProcess>;

AttributedProcesses AttributeProcesses(const DeviceInterval& device,
                                       const Attribution& attribution) {
  AttributedProcesses processes;
  for (const auto& [pid, activity] : ProcessActivitiesIn(device))
    processes[pid] = {activity, attribution.share_of(*activity.process)};
  return processes;
}

void UseOwnMemory(const DeviceInterval& device, const AttributedProcesses& processes, bool alone,
                  Interval& interval) {
  const auto held = [&](const DeviceInterval::Period& period) -> Reading {
    double bytes = 0;
    for (const Process& process : period.processes) {
      if (processes.at(process.pid).attribution == 0) continue;
      if (!process.memory_used_bytes) return Absent(Missing::kNotSupported);
      bytes += *process.memory_used_bytes;
    }
    return bytes;
  };
  const Reading now = held(device.periods.back());
  if (!now && alone) return;
  double mean = 0;
  for (const DeviceInterval::Period& period : device.periods)
    mean += held(period).value_or(0) * device.WeightOf(period);
  interval.Set(kMemoryUsed, now ? Reading(std::round(mean)) : now);
  for (const DeviceInterval::Period& period : device.periods)
    interval.RaiseMemoryPeak(held(period).value_or(0), period.seen_at);

  // Some vendors' memory samples list no processes. If nobody else uses such a device, a rise in
  // the device's memory use is charged to the consumer.
  const bool samples_list_processes =
      std::ranges::any_of(device.gpu->sample.memory_samples,
                          [](const MemorySample& g) { return !g.processes.empty(); });
  const std::optional<double> whole = device.periods.back().memory_used_bytes;
  if (alone && !samples_list_processes && now.value_or(0) > 0 && whole)
    interval.RaiseMemoryPeak(*now + device.interval.memory_peak - *whole, device.interval.peak_at);
}

void UseOwnActivity(const AttributedProcesses& processes, Interval& interval) {
  double utilization = 0;
  bool has_own_process = false;
  bool all_known = true;
  for (const AttributedProcess& entry : processes | std::views::values) {
    if (entry.attribution == 0) continue;
    has_own_process = true;
    all_known = all_known && entry.activity.utilization;
    utilization += entry.activity.utilization.value_or(0) * entry.activity.weight;
  }
  interval.totals.Scale(UsageTotal::kIdle, NAN);
  for (const Metric metric : kActivityMetrics) {
    // A consumer that had no process on the device had no activity of any kind.
    const bool none = !has_own_process && interval[metric];
    interval.Set(metric, none ? Reading(0) : Absent(Missing::kNotSupported));
  }
  if (!all_known && utilization == 0) return;
  interval.Set(kUtilization, std::min(utilization, 1.0));
  const bool is_idle = utilization < kIdleUtilizationThreshold;
  interval.totals.Add(UsageTotal::kIdle, is_idle ? interval.Seconds() : 0);
  if (is_idle) interval.totals.Scale(UsageTotal::kClockLost, 0);
}

/// If the device was shared in this interval, records for how long and how the energy was divided.
void RecordSharing(const DeviceInterval& device, const Attribution& attribution, bool others,
                   UsageAccount& account) {
  // If several jobs hold the device, a process or the idle time may belong to any of those jobs.
  const auto is_partial = [](double part) { return part > 0 && part < 1; };
  bool in_equal_parts = device.idle_fraction > 0 && is_partial(attribution.idle_share);
  for (const EnergyShare& share : device.shares) {
    const double part = attribution.share_of(share.process);
    in_equal_parts = in_equal_parts || is_partial(part);
    if (others && part > 0) account.split_methods |= share.split_methods;
  }
  if (in_equal_parts) account.AddSplitMethod(SplitMethod::kEqual);
  if (others || in_equal_parts) account.shared_seconds += device.interval.Seconds();
}

}  // namespace

UsageAccount AccountFor(DeviceRef device) {
  const Gpu& gpu = *device.gpu;
  UsageAccount account{
      .gpu_uuid = gpu.identity.uuid, .index = gpu.index, .name = gpu.identity.name};
  account.serial = AttributeOf(gpu, "serial");
  if (const Partition* partition = device.partition) {
    account.partition_uuid = partition->uuid;
    account.profile = partition->profile;
    account.gpu_instance = partition->gpu_instance;
    account.size = FractionOfGpu(device);
    account.AddSplitMethod(SplitMethod::kSize);
  }
  return account;
}

UsageAccount& OpenAccount(UsageSummary& summary, UsageAccount new_account) {
  std::vector<UsageAccount>& all = summary.accounts;
  const auto found = std::ranges::find_if(all, [&](const UsageAccount& account) {
    return account.gpu_uuid == new_account.gpu_uuid &&
           account.partition_uuid == new_account.partition_uuid;
  });
  if (found != all.end()) return *found;
  if (const auto same_gpu = std::ranges::find(all, new_account.gpu_uuid, &UsageAccount::gpu_uuid);
      same_gpu != all.end())
    new_account.index = same_gpu->index;
  const auto order = [](const UsageAccount& account) {
    return std::tuple(account.index.value_or(INT_MAX), std::string_view(account.gpu_uuid),
                      !account.partition_uuid.empty());
  };
  const auto position = std::ranges::upper_bound(all, order(new_account), {}, order);
  return *all.insert(position, std::move(new_account));
}

UsageAccount& OpenAccount(UsageSummary& summary, const DeviceInterval& device) {
  return OpenAccount(summary, AccountFor(device));
}

void Charge(UsageSummary& summary, const DeviceInterval& device, const Attribution& attribution,
            double fraction) {
  Charge(OpenAccount(summary, device), device, attribution, fraction);
}

Interval Charge(UsageAccount& account, const DeviceInterval& device, const Attribution& attribution,
                double fraction) {
  Interval interval = device.interval;
  interval.totals.Scale(UsageTotal::kEnergy, fraction);
  if (const Reading power = interval[kPower])
    interval.Set(kPower, *power * std::min(fraction, 1.0));

  const AttributedProcesses processes = AttributeProcesses(device, attribution);
  const bool others =
      CountUnlistedProcesses(device) > 0 ||
      std::ranges::count(processes | std::views::values, 0, &AttributedProcess::attribution) > 0;
  RecordSharing(device, attribution, others, account);
  if (others && !device.gap) UseOwnActivity(processes, interval);
  if (others || (attribution.always_by_process && device.CurrentReadings()[kRunningProcesses])) {
    account.by_process = true;
    if (!device.gap) UseOwnMemory(device, processes, !others, interval);
  }
  account.usage.Add(interval);
  return interval;
}

double FractionOfEnergy(const DeviceInterval& device, const Attribution& attribution) {
  double fraction = device.idle_fraction * attribution.idle_share;
  for (const EnergyShare& share : device.shares)
    fraction += share.fraction * attribution.share_of(share.process);
  return fraction;
}

Usage ReportedUsage(const UsageAccount& account) {
  Usage usage = account.usage;
  for (const Metric metric : kActivityMetrics) {
    const double unknown = std::min(usage.seconds - usage[metric].seconds, account.shared_seconds);
    if (usage[metric].seconds > 0 && unknown > usage.seconds / 10)
      usage.metrics[StatisticIndexOf(metric)] = {.missing = Missing::kNotSupported};
  }
  return usage;
}

bool IsIncludedInWholeGpu(const UsageSummary& summary, const UsageAccount& account) {
  return !account.partition_uuid.empty() &&
         std::ranges::any_of(summary.accounts, [&](const UsageAccount& other) {
           return other.gpu_uuid == account.gpu_uuid && other.partition_uuid.empty();
         });
}

double HeldSeconds(const UsageSummary& summary, const UsageAccount& account) {
  return std::max(summary.seconds - account.absent_seconds, 0.0);
}

double GpuHours(const UsageSummary& summary) {
  double gpu_seconds = 0;
  for (const UsageAccount& account : summary.accounts) {
    if (!IsIncludedInWholeGpu(summary, account))
      gpu_seconds += account.size * HeldSeconds(summary, account);
  }
  return gpu_seconds / 3600;
}

std::optional<double> IdleGpuHours(const UsageSummary& summary) {
  std::optional<double> hours;
  for (const UsageAccount& account : summary.accounts) {
    const std::optional<double> seconds = account.usage.totals[UsageTotal::kIdle];
    if (seconds && !IsIncludedInWholeGpu(summary, account))
      hours = hours.value_or(0) + account.size * *seconds / 3600;
  }
  return hours;
}

std::optional<double> EnergyOf(const UsageSummary& summary, std::string_view gpu_uuid) {
  UsageTotals totals;
  for (const UsageAccount& account : summary.accounts) {
    if ((gpu_uuid.empty() || account.gpu_uuid == gpu_uuid) &&
        !IsIncludedInWholeGpu(summary, account))
      totals.Add(account.usage.totals);
  }
  return totals[UsageTotal::kEnergy];
}

double Coverage(const UsageSummary& summary, const UsageAccount& account) {
  const double held = HeldSeconds(summary, account);
  return held > 0 ? std::min(std::round(1000 * account.usage.seconds / held) / 1000, 1.0) : 0;
}

}  // namespace gpuward
