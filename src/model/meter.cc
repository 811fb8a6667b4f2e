#include "model/meter.h"

#include <algorithm>
#include <climits>
#include <ranges>
#include <tuple>

#include "model/energy_shares.h"

namespace gpuward {
namespace {

using enum Metric;

constexpr std::array kWork{kUtilization, kSmActive, kTensorActive, kMemoryBusy};

/// A process of a slice, and how far it belongs to those who are being charged.
struct Party {
  Presence presence;
  double stake = 0;
};
using Parties = std::map<std::uint32_t, Party>;

Parties PartiesIn(const DeviceSlice& device, const Stake& stake) {
  Parties parties;
  for (const auto& [pid, presence] : PresencesIn(device))
    parties[pid] = {presence, stake.in(*presence.process)};
  return parties;
}

void CountOwnMemory(const DeviceSlice& device, const Parties& parties, bool alone, Slice& slice) {
  const auto held = [&](const DeviceSlice::Period& period) -> Reading {
    double bytes = 0;
    for (const Process& process : period.processes) {
      if (parties.at(process.pid).stake == 0) continue;
      if (!process.memory_used_bytes) return Absent(Missing::kNotSupported);
      bytes += *process.memory_used_bytes;
    }
    return bytes;
  };
  const Reading now = held(device.periods.back());
  if (!now && alone) return;
  double mean = 0;
  for (const DeviceSlice::Period& period : device.periods)
    mean += held(period).value_or(0) * device.WeightOf(period);
  slice.Set(kMemoryUsed, now ? Reading(std::round(mean)) : now);
  for (const DeviceSlice::Period& period : device.periods)
    slice.NoteMemory(held(period).value_or(0), period.seen_at);

  // Where glimpses cannot list processes, a rise on a device that nobody else uses is theirs.
  const bool glimpsed = std::ranges::any_of(device.gpu.sample.glimpses,
                                            [](const Glimpse& g) { return !g.processes.empty(); });
  const std::optional<double> whole = device.periods.back().memory_used_bytes;
  if (alone && !glimpsed && now.value_or(0) > 0 && whole)
    slice.NoteMemory(*now + device.slice.memory_peak - *whole, device.slice.peak_at);
}

void CountOwnWork(const Parties& parties, Slice& slice) {
  double utilization = 0;
  bool any_of_theirs = false;
  bool all_known = true;
  for (const Party& party : parties | std::views::values) {
    if (party.stake == 0) continue;
    any_of_theirs = true;
    all_known = all_known && party.presence.utilization;
    utilization += party.presence.utilization.value_or(0) * party.presence.weight;
  }
  slice.totals.Scale(Total::kIdle, NAN);
  for (const Metric metric : kWork) {
    // With no process there they did no work of any kind.
    const bool none = !any_of_theirs && slice[metric];
    slice.Set(metric, none ? Reading(0) : Absent(Missing::kNotSupported));
  }
  if (!all_known && utilization == 0) return;
  slice.Set(kUtilization, std::min(utilization, 1.0));
  slice.totals.Add(Total::kIdle, utilization < kIdleBelow ? slice.Seconds() : 0);
}

/// Notes that the slice was shared, and how its energy was divided, if that is so.
void NoteSharing(const DeviceSlice& device, const Stake& stake, bool others, Account& account) {
  // Several jobs may hold the device, and then a process or the idle time can be any one's.
  const auto is_partly_theirs = [](double part) { return part > 0 && part < 1; };
  bool in_equal_parts = device.idle_fraction > 0 && is_partly_theirs(stake.in_idle_time);
  for (const EnergyShare& share : device.shares) {
    const double part = stake.in(share.process);
    in_equal_parts = in_equal_parts || is_partly_theirs(part);
    if (others && part > 0) account.divisions |= share.divisions;
  }
  if (in_equal_parts) account.Note(Division::kEqual);
  if (others || in_equal_parts) account.shared_seconds += device.slice.Seconds();
}

}  // namespace

Account AccountFor(const Gpu& gpu, const Partition* partition) {
  Account account{.gpu_uuid = gpu.identity.uuid, .index = gpu.index, .name = gpu.identity.name};
  account.serial = AttributeOf(gpu, "serial");
  if (partition) {
    account.partition_uuid = partition->uuid;
    account.profile = partition->profile;
    account.gpu_instance = partition->gpu_instance;
    account.size = SizeOf(gpu, *partition);
    account.Note(Division::kSize);
  }
  return account;
}

Account& OpenAccount(Summary& summary, Account blank) {
  std::vector<Account>& all = summary.accounts;
  const auto found = std::ranges::find_if(all, [&](const Account& account) {
    return account.gpu_uuid == blank.gpu_uuid && account.partition_uuid == blank.partition_uuid;
  });
  if (found != all.end()) return *found;
  if (const auto kin = std::ranges::find(all, blank.gpu_uuid, &Account::gpu_uuid); kin != all.end())
    blank.index = kin->index;
  const auto order = [](const Account& account) {
    return std::tuple(account.index.value_or(INT_MAX), std::string_view(account.gpu_uuid),
                      !account.partition_uuid.empty());
  };
  const auto place = std::ranges::upper_bound(all, order(blank), {}, order);
  return *all.insert(place, std::move(blank));
}

Account& OpenAccount(Summary& summary, const DeviceSlice& device) {
  return OpenAccount(summary, AccountFor(device.gpu, device.partition));
}

void Charge(Summary& summary, const DeviceSlice& device, const Stake& stake, double fraction) {
  Account& account = OpenAccount(summary, device);
  Slice slice = device.slice;
  slice.totals.Scale(Total::kEnergy, fraction);
  if (const Reading power = slice[kPower]) slice.Set(kPower, *power * std::min(fraction, 1.0));

  const Parties parties = PartiesIn(device, stake);
  const bool others = UnlistedProcesses(device) > 0 ||
                      std::ranges::count(parties | std::views::values, 0, &Party::stake) > 0;
  NoteSharing(device, stake, others, account);
  if (others && !device.gap) CountOwnWork(parties, slice);
  if (others || (stake.always_by_process && device.LastReadings()[kRunningProcesses])) {
    account.by_process = true;
    if (!device.gap) CountOwnMemory(device, parties, !others, slice);
  }
  account.usage.Add(slice);
}

double FractionOfEnergy(const DeviceSlice& device, const Stake& stake) {
  double fraction = device.idle_fraction * stake.in_idle_time;
  for (const EnergyShare& share : device.shares)
    fraction += share.fraction * stake.in(share.process);
  return fraction;
}

Usage ReportedUsage(const Account& account) {
  Usage usage = account.usage;
  for (const Metric metric : kWork) {
    const double unknown = std::min(usage.seconds - usage[metric].seconds, account.shared_seconds);
    if (usage[metric].seconds > 0 && unknown > usage.seconds / 10)
      usage.metrics[PlaceOf(metric)] = {.missing = Missing::kNotSupported};
  }
  return usage;
}

bool IsWithinAnother(const Summary& summary, const Account& account) {
  return !account.partition_uuid.empty() &&
         std::ranges::any_of(summary.accounts, [&](const Account& other) {
           return other.gpu_uuid == account.gpu_uuid && other.partition_uuid.empty();
         });
}

double GpuHours(const Summary& summary) {
  double gpus = 0;
  for (const Account& account : summary.accounts) {
    if (!IsWithinAnother(summary, account)) gpus += account.size;
  }
  return gpus * summary.seconds / 3600;
}

std::optional<double> EnergyOf(const Summary& summary, std::string_view gpu_uuid) {
  Totals totals;
  for (const Account& account : summary.accounts) {
    if ((gpu_uuid.empty() || account.gpu_uuid == gpu_uuid) && !IsWithinAnother(summary, account))
      totals.Add(account.usage.totals);
  }
  return totals[Total::kEnergy];
}

double Coverage(const Summary& summary, const Account& account) {
  if (summary.seconds <= 0) return 0;
  return std::min(std::round(1000 * account.usage.seconds / summary.seconds) / 1000, 1.0);
}

}  // namespace gpuward
