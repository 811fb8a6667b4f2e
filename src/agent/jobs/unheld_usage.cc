#include "agent/jobs/unheld_usage.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "agent/jobs/job_shares.h"
#include "agent/jobs/observed_jobs.h"
#include "base/time/clock.h"
#include "model/allocation.h"
#include "usage/meter.h"

namespace gpuward::agent {
namespace {

constexpr std::size_t kCapacityChangesKept = 8;
// A node that seems to have been off for longer had a wrong clock in one of the two boots.
constexpr std::chrono::days kMaxTimeOff{400};

/// A manual job only measures, so it does not keep a device from being free.
bool IsHolder(const Job& job, DeviceRef device) {
  return job.kind != JobKind::kManual && job.Holds(device);
}

/// Returns the GPU-seconds of the last `length` before `now` that no running job held. A job can
/// have started within that time if no agent answered its prolog.
double UnheldSecondsOf(const Gpu& gpu, std::span<const Job> running, std::chrono::nanoseconds now,
                       std::chrono::nanoseconds length) {
  const auto held_seconds = [&](DeviceRef device) {
    std::chrono::nanoseconds held{};
    for (const Job& job : running) {
      if (IsHolder(job, device)) held = std::max(held, now - job.started_at);
    }
    return Seconds(std::min(held, length));
  };
  const double as_whole = held_seconds({&gpu});
  double unheld = Seconds(length) - as_whole;
  for (const Partition& partition : gpu.sample.partitions)
    unheld -= FractionOfGpu({&gpu, &partition}) * (held_seconds({&gpu, &partition}) - as_whole);
  return std::max(unheld, 0.0);
}

bool IsDiagWorker(const Process& process) {
  return std::ranges::count(process.owners, OwnerKind::kDiag, &Owner::kind) > 0;
}

/// A pod's users are its image's and not the site's, so its use is booked to its namespace.
UsageOwner OwnerOf(const Process& process, const Gpu& gpu) {
  if (const Owner* pod = PodOf(process); pod && !JobOf(process))
    return {.pod_namespace = pod->pod_namespace, .model = gpu.identity.name};
  return {.uid = process.uid.value_or(kNoUid), .user = process.user, .model = gpu.identity.name};
}

/// Returns each owner's fraction of the interval's time. The owners that are on the device at the
/// same time get equal parts.
std::map<UsageOwner, double> TimeSharesOf(const DeviceInterval& device) {
  std::map<UsageOwner, double> shares;
  for (const DeviceInterval::Period& period : device.periods) {
    std::set<UsageOwner> present;
    for (const Process& process : period.processes) {
      if (!IsDiagWorker(process)) present.insert(OwnerOf(process, *device.gpu));
    }
    for (const UsageOwner& owner : present)
      shares[owner] += device.WeightOf(period) / static_cast<double>(present.size());
  }
  return shares;
}

}  // namespace

void UnheldUsage::Book(const Node& node, std::span<const DeviceInterval> intervals,
                       std::span<const Job> running, const std::string& boot_id) {
  if (node.ready) BookCapacity(node, running, boot_id);
  for (const DeviceInterval& device : intervals) {
    if (!device.IsPartitioned() && device.interval.Seconds() > 0) BookProcesses(device, running);
  }
}

// `BookCapacity` has left out the job's devices up to `assumed_end`, and books them from there on.
void UnheldUsage::BookEndOf(const Job& job, const Node& node) {
  if (!booked_until_ || job.kind == JobKind::kManual) return;
  const std::chrono::nanoseconds assumed_end =
      booked_until_->boot_id == job.boot_id ? std::max(booked_until_->since_boot, job.started_at)
                                            : job.started_at;
  const double unheld_seconds = Seconds(assumed_end - job.started_at) - job.summary.seconds;
  if (unheld_seconds == 0) return;
  const auto later_end =
      assumed_end + duration_cast<std::chrono::nanoseconds>(
                        std::chrono::duration<double>(std::max(-unheld_seconds, 0.0)));
  for (const UsageAccount& account : job.summary.accounts) {
    const std::string& uuid =
        account.partition_uuid.empty() ? account.gpu_uuid : account.partition_uuid;
    if (std::ranges::count(job.devices, uuid) == 0 || IsIncludedInWholeGpu(job.summary, account))
      continue;
    const double held = HeldSeconds(job.summary, account);
    const double share = held > 0 ? 1 - account.others_seconds / held : 1;
    bookings_.Add({.kind = UsageKind::kUnobserved, .model = account.name},
                  {.gpu_seconds = unheld_seconds * account.size * share},
                  WallTimeOf(node, later_end), std::abs(unheld_seconds));
  }
}

UsageOwner UnheldUsage::CapacityOf(const Gpu& gpu, bool observed) const {
  const bool is_under_test = std::ranges::any_of(
      gpu.claims, [](const Claim& claim) { return claim.owner.kind == OwnerKind::kDiag; });
  const bool is_usable = gpu.allocation != Allocation::kUnavailable && !drained_ && !is_under_test;
  const UsageKind kind = is_usable ? UsageKind::kFree : UsageKind::kOutOfService;
  return {.kind = observed ? kind : UsageKind::kUnobserved, .model = gpu.identity.name};
}

// All of the time that no job holds is booked as capacity here. `BookProcesses` then moves the part
// in which processes ran to their owners.
void UnheldUsage::BookCapacity(const Node& node, std::span<const Job> running,
                               const std::string& boot_id) {
  const std::optional<BookedUntil> before =
      std::exchange(booked_until_, BookedUntil{boot_id, node.taken_at, node.time});
  const bool resuming = std::exchange(resuming_, false);
  if (!before) return;
  const bool is_same_boot = before->boot_id == boot_id;
  const auto elapsed =
      std::max(is_same_boot ? node.taken_at - before->since_boot : node.time - before->time,
               std::chrono::nanoseconds());
  const auto running_time = std::min(elapsed, node.taken_at);
  const bool observed = !resuming && !FollowsPause(node, before->since_boot);
  for (const Gpu& gpu : node.gpus) {
    const UsageOwner capacity = CapacityOf(gpu, observed);
    std::vector<CapacityChange>& changes = capacity_changes_[gpu.identity.uuid];
    if (changes.empty() || changes.back().kind != capacity.kind)
      changes.push_back({node.taken_at - running_time, capacity.kind});
    if (changes.size() > kCapacityChangesKept) changes.erase(changes.begin());
    bookings_.Add(capacity,
                  {.gpu_seconds = UnheldSecondsOf(gpu, running, node.taken_at, running_time)},
                  node.time, Seconds(running_time));
    if (const double off_seconds = Seconds(elapsed - running_time);
        off_seconds > 0 && elapsed < kMaxTimeOff) {
      bookings_.Add({.kind = UsageKind::kOutOfService, .model = gpu.identity.name},
                    {.gpu_seconds = off_seconds}, node.time - running_time, off_seconds);
    }
  }
}

void UnheldUsage::BookProcesses(const DeviceInterval& device, std::span<const Job> running) {
  const Gpu& gpu = *device.gpu;
  const auto book = [&](const UsageOwner& owner, const UsageAmounts& amounts) {
    bookings_.Add(owner, amounts, device.interval.end, device.interval.Seconds());
  };
  JobShares job_shares;
  std::vector<Attribution> holders;
  for (const Job& job : running) {
    if (IsHolder(job, device)) job_shares.Add(job);
  }
  for (const Job& job : running) {
    if (IsHolder(job, device)) holders.push_back(job_shares.AttributionOf(job));
  }

  const UsageOwner capacity =
      CapacityOf(gpu, device.gap != GapCause::kNoAgent && device.gap != GapCause::kPaused);
  const double joules = device.interval.totals[UsageTotal::kEnergy].value_or(0);
  for (const EnergyShare& share : device.shares) {
    double uncharged = 1;
    for (const Attribution& holder : holders) uncharged -= holder.share_of(share.process);
    if (uncharged < 1e-9) continue;
    book(IsDiagWorker(share.process) ? capacity : OwnerOf(share.process, gpu),
         {.energy_joules = joules * share.fraction * uncharged});
  }
  // A holder is charged all of the device's time, even if other processes intrude.
  if (!holders.empty()) return;

  // Nobody knows how long a process ran during a gap, so a gap's time stays with the capacity.
  std::map<UsageOwner, double> time_shares;
  if (!device.gap) time_shares = TimeSharesOf(device);
  const bool has_unlisted_user =
      !device.gap && device.shares.empty() && InUse(device.CurrentReadings());
  const UsageOwner unlisted{.model = gpu.identity.name};
  if (has_unlisted_user) time_shares[unlisted] = 1;
  double unattributed = 1 - device.idle_fraction;
  for (const EnergyShare& share : device.shares) unattributed -= share.fraction;
  book(has_unlisted_user ? unlisted : capacity, {.energy_joules = joules * device.idle_fraction});
  if (unattributed > 1e-9) book(unlisted, {.energy_joules = joules * unattributed});
  for (const auto& [owner, share] : time_shares) {
    UsageAmounts amounts{.gpu_seconds = device.interval.Seconds() * FractionOfGpu(device) * share};
    amounts.Add(ActivityIn(device.interval, FractionOfGpu(device)), share);
    book(owner, amounts);
    TakeFromCapacity(device, amounts.gpu_seconds);
  }
}

// Time that is taken from the wrong entry can make that entry negative. Reports count a negative
// entry as zero, and so would count the time twice.
void UnheldUsage::TakeFromCapacity(const DeviceInterval& device, double gpu_seconds) {
  const Gpu& gpu = *device.gpu;
  const double length = device.interval.Seconds();
  double taken = 0;  // The seconds at the interval's end that have been dealt with.
  const auto take = [&](UsageKind kind, double reach) {
    if (reach <= taken) return;
    bookings_.Add({.kind = kind, .model = gpu.identity.name},
                  {.gpu_seconds = -gpu_seconds * (reach - taken) / length}, device.interval.end,
                  length);
    taken = reach;
  };
  for (const auto& [at, kind] : capacity_changes_[gpu.identity.uuid] | std::views::reverse)
    take(kind, std::min(Seconds(gpu.sample.read_at - at), length));
  // The time in which the agent is starting is booked as unobserved once the agent is ready.
  take(CapacityOf(gpu, !resuming_).kind, length);
}

}  // namespace gpuward::agent
