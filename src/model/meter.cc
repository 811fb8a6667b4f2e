#include "model/meter.h"

#include <algorithm>
#include <climits>
#include <map>
#include <tuple>

namespace gpuward {
namespace {

using enum Metric;

constexpr std::array kWork{kUtilization, kSmActive, kTensorActive, kMemoryBusy};

/// A process that was on the device at any moment of a slice.
struct Presence {
  double stake = 0;
  std::optional<double> utilization;
  std::optional<double> memory;
};
using Presences = std::map<std::uint32_t, Presence>;

Presences PresencesIn(const DeviceSlice& device, const Stake& stake) {
  Presences all;
  for (const DeviceSlice::Moment& moment : device.moments) {
    for (const Process& process : moment.processes) {
      const auto [entry, fresh] = all.try_emplace(process.pid);
      Presence& presence = entry->second;
      // One that has ended meanwhile can no longer be named.
      if (fresh || !process.name.empty()) presence.stake = stake.in(process);
      if (process.utilization_ratio) presence.utilization = process.utilization_ratio;
      presence.memory = std::max(presence.memory, process.memory_used_bytes);
    }
  }
  // No round has the last work of one that has left. Its earlier work stands in, if it did any.
  for (auto& [pid, presence] : all) {
    if (presence.utilization == 0 &&
        std::ranges::count(device.moments.back().processes, pid, &Process::pid) == 0) {
      presence.utilization.reset();
    }
  }
  return all;
}

struct Sums {
  double theirs = 0;  // Counting a process that may be theirs in full.
  double staked = 0;
  double all = 0;
  bool theirs_known = true;
  bool all_known = true;
};

Sums SumOf(const Presences& presences, std::optional<double> Presence::* amount) {
  Sums sums;
  for (const auto& [pid, presence] : presences) {
    const double value = (presence.*amount).value_or(0);
    sums.theirs += presence.stake > 0 ? value : 0;
    sums.staked += presence.stake * value;
    sums.all += value;
    if (presence.*amount) continue;
    sums.all_known = false;
    sums.theirs_known = sums.theirs_known && presence.stake == 0;
  }
  return sums;
}

/// `unlisted` processes are known to be there, and did whatever the listed ones did not.
std::pair<double, Division> ShareOfEnergy(const Presences& presences, double unlisted,
                                          const Slice& slice) {
  for (const auto& [amount, metric, division] :
       {std::tuple(&Presence::utilization, kUtilization, Division::kUtilization),
        std::tuple(&Presence::memory, kMemoryUsed, Division::kMemory)}) {
    const Sums sums = SumOf(presences, amount);
    const double whole = std::max(sums.all, unlisted > 0 ? slice[metric].value_or(0) : 0);
    if (sums.all_known && whole > 0) return {sums.staked / whole, division};
  }
  double staked = 0;
  for (const auto& [pid, presence] : presences) staked += presence.stake;
  return {staked / (static_cast<double>(presences.size()) + unlisted), Division::kEqual};
}

void CountOwnMemory(const DeviceSlice& device, const Presences& presences, bool alone,
                    Slice& slice) {
  const auto held = [&](const DeviceSlice::Moment& moment) -> Reading {
    double bytes = 0;
    for (const Process& process : moment.processes) {
      if (presences.at(process.pid).stake == 0) continue;
      if (!process.memory_used_bytes) return Absent(Missing::kNotSupported);
      bytes += *process.memory_used_bytes;
    }
    return bytes;
  };
  const Reading now = held(device.moments.back());
  if (!now && alone) return;
  slice.Set(kMemoryUsed, now);
  bool glimpsed = false;
  for (std::size_t i = 1; i + 1 < device.moments.size(); ++i) {
    slice.NoteMemory(held(device.moments[i]).value_or(0), device.moments[i].at);
    glimpsed = glimpsed || !device.moments[i].processes.empty();
  }
  // Where glimpses cannot list processes, a rise on a device that nobody else uses is theirs.
  const Reading whole = device.slice[kMemoryUsed];
  if (alone && !glimpsed && now && whole && !presences.empty()) {
    slice.NoteMemory(*now + device.slice.memory_peak - *whole, device.slice.peak_at);
  }
}

void CountOwnWork(const Presences& presences, Slice& slice) {
  const Sums sums = SumOf(presences, &Presence::utilization);
  slice.totals.Scale(Total::kIdle, NAN);
  for (const Metric metric : kWork) {
    slice.Set(metric, Absent(Missing::kNotSupported));
  }
  if (!sums.theirs_known && sums.theirs == 0) return;
  slice.Set(kUtilization, std::min(sums.theirs, 1.0));
  slice.totals.Add(Total::kIdle, sums.theirs < kIdleBelow ? slice.Seconds() : 0);
}

}  // namespace

Account AccountFor(const Gpu& gpu, const Partition* partition) {
  Account account{.gpu_uuid = gpu.identity.uuid, .index = gpu.index, .name = gpu.identity.name};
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

void Charge(Summary& summary, const DeviceSlice& device, const Stake& stake) {
  Account& account = OpenAccount(summary, device);
  Slice slice = device.slice;

  const Presences presences = PresencesIn(device, stake);
  const Reading& running = device.LastReadings()[kRunningProcesses];
  const double unlisted = std::max(
      running.value_or(0) - static_cast<double>(device.moments.back().processes.size()), 0.0);
  const bool others =
      unlisted > 0 || std::ranges::any_of(presences, [](auto& p) { return p.second.stake == 0; });
  const auto [share, division] = presences.empty() && unlisted == 0
                                     ? std::pair(stake.by_default, Division::kEqual)
                                     : ShareOfEnergy(presences, unlisted, slice);
  if (others || share < 1) {
    const bool uncertain = std::ranges::any_of(
        presences, [](auto& p) { return p.second.stake > 0 && p.second.stake < 1; });
    if (uncertain) account.Note(Division::kEqual);
    if (others || !uncertain) account.Note(division);
    account.shared_seconds += slice.Seconds();
    slice.totals.Scale(Total::kEnergy, share);
    if (const Reading power = slice[kPower]) slice.Set(kPower, *power * share);
  }
  if (others) CountOwnWork(presences, slice);
  if (others || (stake.always_by_process && running)) {
    account.by_process = true;
    CountOwnMemory(device, presences, !others, slice);
  }
  account.usage.Add(slice);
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

void ChargeFault(Summary& summary, const Event& event, const Stake& stake) {
  const bool there = std::ranges::any_of(summary.accounts, [&](const Account& account) {
    return account.gpu_uuid == event.uuid &&
           (account.partition_uuid.empty() || event.partition_uuid.empty() ||
            account.partition_uuid == event.partition_uuid);
  });
  const bool anothers = event.process && stake.in(*event.process) == 0;
  if (!there || event.kind == EventKind::kCleared ||
      (anothers && event.cause == Cause::kApplication)) {
    return;
  }
  ++summary.fault_count;
  if (summary.faults.size() == Summary::kMostFaults) return;
  Event& fault = summary.faults.emplace_back(event);
  if (anothers) {
    fault.process.reset();
    fault.detail.clear();
  }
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
