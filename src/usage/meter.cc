#include "usage/meter.h"

#include <algorithm>
#include <climits>
#include <ranges>
#include <tuple>

#include "usage/energy_shares.h"

namespace gpuward {
namespace {

using enum Metric;

constexpr std::array kWork{kUtilization, kSmActive, kTensorActive, kMemoryBusy};

/// A process of a slice, and how far it belongs to those who are being charged.
struct Party {
  ProcessActivity presence;
  double attribution = 0;
};
using Parties = std::map<std::uint32_t, Party>;

Parties PartiesIn(const DeviceInterval& device, const Attribution& attribution) {
  Parties parties;
  for (const auto& [pid, presence] : PresencesIn(device))
    parties[pid] = {presence, attribution.in(*presence.process)};
  return parties;
}

void CountOwnMemory(const DeviceInterval& device, const Parties& parties, bool alone,
                    Interval& interval) {
  const auto held = [&](const DeviceInterval::Period& period) -> Reading {
    double bytes = 0;
    for (const Process& process : period.processes) {
      if (parties.at(process.pid).attribution == 0) continue;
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
    interval.NoteMemory(held(period).value_or(0), period.seen_at);

  // Where glimpses cannot list processes, a rise on a device that nobody else uses is theirs.
  const bool glimpsed =
      std::ranges::any_of(device.gpu->sample.memory_samples,
                          [](const MemorySample& g) { return !g.processes.empty(); });
  const std::optional<double> whole = device.periods.back().memory_used_bytes;
  if (alone && !glimpsed && now.value_or(0) > 0 && whole)
    interval.NoteMemory(*now + device.interval.memory_peak - *whole, device.interval.peak_at);
}

void CountOwnWork(const Parties& parties, Interval& interval) {
  double utilization = 0;
  bool any_of_theirs = false;
  bool all_known = true;
  for (const Party& party : parties | std::views::values) {
    if (party.attribution == 0) continue;
    any_of_theirs = true;
    all_known = all_known && party.presence.utilization;
    utilization += party.presence.utilization.value_or(0) * party.presence.weight;
  }
  interval.totals.Scale(Total::kIdle, NAN);
  for (const Metric metric : kWork) {
    // With no process there they did no work of any kind.
    const bool none = !any_of_theirs && interval[metric];
    interval.Set(metric, none ? Reading(0) : Absent(Missing::kNotSupported));
  }
  if (!all_known && utilization == 0) return;
  interval.Set(kUtilization, std::min(utilization, 1.0));
  interval.totals.Add(Total::kIdle, utilization < kIdleBelow ? interval.Seconds() : 0);
}

/// Notes that the slice was shared, and how its energy was divided, if that is so.
void NoteSharing(const DeviceInterval& device, const Attribution& attribution, bool others,
                 UsageAccount& account) {
  // Several jobs may hold the device, and then a process or the idle time can be any one's.
  const auto is_partly_theirs = [](double part) { return part > 0 && part < 1; };
  bool in_equal_parts = device.idle_fraction > 0 && is_partly_theirs(attribution.in_idle_time);
  for (const EnergyShare& share : device.shares) {
    const double part = attribution.in(share.process);
    in_equal_parts = in_equal_parts || is_partly_theirs(part);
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
    account.size = SizeOf(device);
    account.AddSplitMethod(SplitMethod::kSize);
  }
  return account;
}

UsageAccount& OpenAccount(UsageSummary& summary, UsageAccount blank) {
  std::vector<UsageAccount>& all = summary.accounts;
  const auto found = std::ranges::find_if(all, [&](const UsageAccount& account) {
    return account.gpu_uuid == blank.gpu_uuid && account.partition_uuid == blank.partition_uuid;
  });
  if (found != all.end()) return *found;
  if (const auto kin = std::ranges::find(all, blank.gpu_uuid, &UsageAccount::gpu_uuid);
      kin != all.end())
    blank.index = kin->index;
  const auto order = [](const UsageAccount& account) {
    return std::tuple(account.index.value_or(INT_MAX), std::string_view(account.gpu_uuid),
                      !account.partition_uuid.empty());
  };
  const auto place = std::ranges::upper_bound(all, order(blank), {}, order);
  return *all.insert(place, std::move(blank));
}

UsageAccount& OpenAccount(UsageSummary& summary, const DeviceInterval& device) {
  return OpenAccount(summary, AccountFor(device));
}

void Charge(UsageSummary& summary, const DeviceInterval& device, const Attribution& attribution,
            double fraction) {
  UsageAccount& account = OpenAccount(summary, device);
  Interval interval = device.interval;
  interval.totals.Scale(Total::kEnergy, fraction);
  if (const Reading power = interval[kPower])
    interval.Set(kPower, *power * std::min(fraction, 1.0));

  const Parties parties = PartiesIn(device, attribution);
  const bool others = UnlistedProcesses(device) > 0 ||
                      std::ranges::count(parties | std::views::values, 0, &Party::attribution) > 0;
  NoteSharing(device, attribution, others, account);
  if (others && !device.gap) CountOwnWork(parties, interval);
  if (others || (attribution.always_by_process && device.CurrentReadings()[kRunningProcesses])) {
    account.by_process = true;
    if (!device.gap) CountOwnMemory(device, parties, !others, interval);
  }
  account.usage.Add(interval);
}

double FractionOfEnergy(const DeviceInterval& device, const Attribution& attribution) {
  double fraction = device.idle_fraction * attribution.in_idle_time;
  for (const EnergyShare& share : device.shares)
    fraction += share.fraction * attribution.in(share.process);
  return fraction;
}

Usage ReportedUsage(const UsageAccount& account) {
  Usage usage = account.usage;
  for (const Metric metric : kWork) {
    const double unknown = std::min(usage.seconds - usage[metric].seconds, account.shared_seconds);
    if (usage[metric].seconds > 0 && unknown > usage.seconds / 10)
      usage.metrics[PlaceOf(metric)] = {.missing = Missing::kNotSupported};
  }
  return usage;
}

bool IsWithinAnother(const UsageSummary& summary, const UsageAccount& account) {
  return !account.partition_uuid.empty() &&
         std::ranges::any_of(summary.accounts, [&](const UsageAccount& other) {
           return other.gpu_uuid == account.gpu_uuid && other.partition_uuid.empty();
         });
}

double GpuHours(const UsageSummary& summary) {
  double gpus = 0;
  for (const UsageAccount& account : summary.accounts) {
    if (!IsWithinAnother(summary, account)) gpus += account.size;
  }
  return gpus * summary.seconds / 3600;
}

std::optional<double> EnergyOf(const UsageSummary& summary, std::string_view gpu_uuid) {
  Totals totals;
  for (const UsageAccount& account : summary.accounts) {
    if ((gpu_uuid.empty() || account.gpu_uuid == gpu_uuid) && !IsWithinAnother(summary, account))
      totals.Add(account.usage.totals);
  }
  return totals[Total::kEnergy];
}

double Coverage(const UsageSummary& summary, const UsageAccount& account) {
  if (summary.seconds <= 0) return 0;
  return std::min(std::round(1000 * account.usage.seconds / summary.seconds) / 1000, 1.0);
}

}  // namespace gpuward
