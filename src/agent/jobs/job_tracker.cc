#include "agent/jobs/job_tracker.h"

#include <algorithm>
#include <map>

#include "agent/jobs/cgroup.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "usage/diagnosis/episodes.h"
#include "usage/faults.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxLeftovers = 64;
constexpr auto kLeftoverGracePeriod = 3s;  // A large process takes a while to release its memory.
// A job normally starts at a fresh round. A job that starts later than this after a round has
// started during a gap.
constexpr auto kMaxStartDelay = 2s;
constexpr auto kTimeToKeepInterrupted = 5s;

const Partition* PartitionOf(const Gpu& gpu, const std::string& uuid) {
  const auto found = std::ranges::find(gpu.sample.partitions, uuid, &Partition::uuid);
  return found == gpu.sample.partitions.end() ? nullptr : &*found;
}

void AddClaims(const Job& job, const Owner& owner, Gpu& gpu) {
  if (job.Holds({&gpu})) gpu.claims.push_back({owner});
  for (const Partition& partition : gpu.sample.partitions) {
    if (std::ranges::count(job.devices, partition.uuid) > 0)
      gpu.claims.push_back({owner, partition.uuid});
  }
}

/// Returns the part of the interval that falls within the job, if there is such a part.
std::optional<DeviceInterval> PartWithin(const DeviceInterval& device, const Job& job,
                                         const Node& node) {
  // The job's first interval starts before the job, if only by the time that a round takes.
  const WallTime start = WallTimeOf(node, job.started_at);
  if (device.interval.end <= start) return std::nullopt;
  // If a job started during a gap, its part of the gap's energy is unknown.
  if (device.gap && start - device.interval.start > kMaxStartDelay) return std::nullopt;
  return device.Part(start, device.interval.end);
}

void AddGapWithin(Job& job, Gap gap, const Node& node) {
  gap.start = std::max(gap.start, WallTimeOf(node, job.started_at));
  AddGap(job.summary, gap);
}

bool UsesGpu(const Job& job, const std::string& uuid) {
  return std::ranges::count(job.summary.accounts, uuid, &UsageAccount::gpu_uuid) > 0;
}

/// Whether the job holds the account's device now. An observed job can give up a device.
bool StillHolds(const Job& job, const UsageAccount& account) {
  return std::ranges::any_of(job.devices, [&](const std::string& uuid) {
    return uuid == account.gpu_uuid || uuid == account.partition_uuid;
  });
}

/// Gives an observed job the devices and labels that it has now.
void UpdateObserved(Job& job, const Job& now, const Node& node) {
  if (!now.labels.workload.empty()) job.labels.workload = now.labels.workload;
  if (job.devices == now.devices) return;
  job.devices = now.devices;
  Job added{.devices = now.devices};
  OpenAccounts(added, node.gpus);
  for (UsageAccount& account : added.summary.accounts) {
    account.absent_seconds = job.summary.seconds;
    OpenAccount(job.summary, std::move(account));
  }
}

/// Under PBS Pro, the hooks record a job as TORQUE's, but its processes are in PBS Pro's cgroups.
void AdoptPbsProcesses(const Job& job, Gpu& gpu) {
  if (job.kind != JobKind::kTorque) return;
  const auto adopt = [&](Process& process) {
    const Owner* found = JobOf(process);
    if (!found || found->kind != OwnerKind::kPbs) return;
    if (found->id == job.id ||
        (UsesGpu(job, gpu.identity.uuid) && MayAbbreviatePbsJobId(found->id, job.id)))
      process.owners.front() = {OwnerKind::kTorque, job.id};
  };
  std::ranges::for_each(gpu.sample.processes, adopt);
  for (MemorySample& memory_sample : gpu.sample.memory_samples)
    std::ranges::for_each(memory_sample.processes, adopt);
}

/// Keeps a leftover of such a job from being recorded as a new job of PBS Pro with the same ID.
void AdoptPbsLeftover(const Process& leftover, const std::string& job_id, Gpu& gpu) {
  for (Process& process : gpu.sample.processes) {
    if (process.pid == leftover.pid && JobOf(process) && JobOf(process)->kind == OwnerKind::kPbs)
      process.owners.front() = {OwnerKind::kTorque, job_id};
  }
}

/// Records the time from the job's end up to `since_boot` as a gap, and returns the gap's end.
WallTime AddGapUntil(Job& job, std::chrono::nanoseconds since_boot,
                     GapCause cause = GapCause::kNoAgent) {
  UsageSummary& summary = job.summary;
  const std::chrono::duration<double> length(
      std::max(Seconds(since_boot - job.started_at) - summary.seconds, 0.0));
  const WallTime end = summary.end + duration_cast<std::chrono::nanoseconds>(length);
  AddGap(summary, {summary.end, end, cause});
  return end;
}

/// Moves the job's end to `since_boot`, and records the time in between as a gap.
void SkipTo(Job& job, std::chrono::nanoseconds since_boot, GapCause cause = GapCause::kNoAgent) {
  UsageSummary& summary = job.summary;
  const double seconds = std::max(Seconds(since_boot - job.started_at), summary.seconds);
  const WallTime end = AddGapUntil(job, since_boot, cause);
  for (UsageAccount& account : summary.accounts) {
    // Nobody saw who else held the device in the gap, so it counts as shared as much as before.
    const double held = HeldSeconds(summary, account);
    if (!StillHolds(job, account)) {
      account.absent_seconds += seconds - summary.seconds;
    } else if (held > 0) {
      account.others_seconds += (seconds - summary.seconds) * account.others_seconds / held;
    }
  }
  summary.end = end;
  summary.seconds = seconds;
}

}  // namespace

JobTracker::JobTracker(std::vector<Job> stored, std::string boot_id, const EndOfJob& ended_at)
    : boot_id_(std::move(boot_id)) {
  for (Job& job : stored) {
    for (const Process& process :
         job.boot_id == boot_id_ ? job.leftovers : std::span<const Process>())
      leftovers_.push_back({job.id, process, {}});
    if (job.state != JobState::kRunning) continue;
    const auto end = job.boot_id == boot_id_ && job.AsOwner() ? ended_at(job) : std::nullopt;
    if (end > job.started_at) {
      Interrupt(std::move(job), *end, GapCause::kNoAgent);
      continue;
    }
    if (job.boot_id != boot_id_) {
      job.state = JobState::kInterrupted;
      EndEpisodes(job.summary.diagnoses.found);
    }
    (job.state == JobState::kRunning ? running_ : ended_).push_back(std::move(job));
  }
}

Result<Job> JobTracker::Start(Job job, const JobCaller& caller, const Node& node) {
  if (!caller.privileged && (job.AsOwner() || LooksLikeSchedulerJobId(job.id))) {
    return Fail(
        ErrorCode::kReservedId,
        Quoted(job.id) + " could be a scheduler's job ID; choose one that starts with a letter");
  }
  const auto same_id = std::ranges::find_if(running_, [&](const Job& other) {
    if (other.id != job.id || other.IsObserved()) return false;
    return job.AsOwner() ? other.kind == job.kind : other.AsOwner() || other.uid == job.uid;
  });
  if (same_id != running_.end()) {
    if (!job.AsOwner())
      return Fail(ErrorCode::kJobRunning,
                  fmt::format("a job {} is already running", Quoted(job.id)));
    End(same_id, JobState::kRequeued);
  }
  // The limits apply only to manual jobs, so that no user can keep a scheduler's job from starting.
  const auto manual = [&](const Job& other) { return other.kind == JobKind::kManual; };
  const auto callers = [&](const Job& other) { return manual(other) && other.uid == caller.uid; };
  const bool too_many =
      std::cmp_greater_equal(std::ranges::count_if(running_, manual), kMaxJobs) ||
      (!caller.privileged &&
       std::cmp_greater_equal(std::ranges::count_if(running_, callers), kMaxJobsOfUser));
  if (too_many && manual(job)) {
    return Fail(
        ErrorCode::kTooManyJobs,
        fmt::format("too many jobs are running: the limit is {} for each user, and {} for the node",
                    kMaxJobsOfUser, kMaxJobs));
  }
  return Begin(std::move(job), node);
}

const Job& JobTracker::Begin(Job job, const Node& node) {
  job.boot_id = boot_id_;
  job.started_at = node.taken_at;
  job.summary = {node.time, node.time};
  OpenAccounts(job, node.gpus);
  return running_.emplace_back(std::move(job));
}

void JobTracker::StartLate(Job job, std::optional<std::chrono::nanoseconds> ended_at,
                           const Node& node) {
  started_unasked_ = true;
  const auto earlier_run = std::ranges::find(running_, job.AsOwner(), &Job::AsOwner);
  if (earlier_run != running_.end()) End(earlier_run, JobState::kRequeued);
  job.boot_id = boot_id_;
  if (ended_at > job.started_at) {
    Interrupt(std::move(job), *ended_at, GapCause::kNoAgent);
  } else {
    SkipTo(job, node.taken_at);
    running_.push_back(std::move(job));
  }
}

void JobTracker::FillUserNames(const std::function<std::string(std::uint32_t uid)>& name_of) {
  for (Job& job : running_) {
    if (job.user.empty() && job.uid != kNoUid) job.user = name_of(job.uid);
  }
}

void JobTracker::EndLate(const EndOfJob& ended_at, std::chrono::nanoseconds before) {
  for (Job& job : std::exchange(running_, {})) {
    const auto end = job.AsOwner() ? ended_at(job) : std::nullopt;
    if (end > job.started_at && end < before) {
      Interrupt(std::move(job), *end, GapCause::kPaused);
    } else {
      running_.push_back(std::move(job));
    }
  }
}

void JobTracker::Interrupt(Job job, std::chrono::nanoseconds ended_at, GapCause cause) {
  SkipTo(job, ended_at, cause);
  job.state = JobState::kInterrupted;
  listener_.on_end(job);
  EndEpisodes(job.summary.diagnoses.found);  // The constructor has no listener yet.
  ended_.push_back(job);
  just_ended_.push_back(job);
  interrupted_.push_back(std::move(job));
  interrupted_until_.reset();
}

Result<Job> JobTracker::Stop(const JobName& name, const JobCaller& caller, const Node& node,
                             std::optional<std::chrono::nanoseconds> asked_at) {
  const auto found = Find(name, caller);
  if (!found) {
    const auto late = std::ranges::find_if(
        interrupted_, [&](const Job& job) { return job.id == name.id && job.kind == name.kind; });
    if (late == interrupted_.end() || !caller.privileged) return std::unexpected(found.error());
    late->state = JobState::kStopped;
    return ended_.emplace_back(*late);
  }
  Job& job = **found;
  if (!caller.privileged && (job.AsOwner() || job.uid != caller.uid)) {
    return Fail(ErrorCode::kNotPermitted,
                fmt::format("job {} {}", Quoted(job.id),
                            job.AsOwner() ? "can be stopped only by its scheduler"
                                          : "is another user's job"));
  }
  if (resuming_) SkipTo(job, node.taken_at);
  for (const Gpu& gpu : node.gpus) {
    if (UsesGpu(job, gpu.identity.uuid) && IsUp(gpu) && !gpu.sample.suspended &&
        gpu.sample.read_at < asked_at)
      AddGapWithin(job, {WallTimeOf(node, gpu.sample.read_at), node.time, GapCause::kNoReadings},
                   node);
  }
  if (name.kind && job.AsOwner()) job.leftovers = LeftoversOf(job, node);
  for (const Process& process : job.leftovers)
    leftovers_.push_back({job.id, process, node.taken_at});
  return End(*found, JobState::kStopped);
}

Result<std::vector<Job>::iterator> JobTracker::Find(const JobName& name, const JobCaller& caller) {
  std::vector<std::vector<Job>::iterator> others;
  for (auto job = running_.begin(); job != running_.end(); ++job) {
    if (job->id != name.id || job->IsObserved() || job->kind != name.kind.value_or(job->kind) ||
        (name.user && !job->BelongsToUser(*name.user)))
      continue;
    if (job->uid == caller.uid) return job;
    if (caller.sees_all) others.push_back(job);
  }
  if (others.empty())
    return Fail(ErrorCode::kUnknownJob, fmt::format("no job {} is running", Quoted(name.id)));
  if (others.size() > 1 && caller.privileged) {
    return Fail(ErrorCode::kAmbiguousJob,
                fmt::format("{} users have a job {} running; name one with --user", others.size(),
                            Quoted(name.id)));
  }
  return others.front();
}

void JobTracker::Annotate(Node& node) {
  for (Job& job : running_) {
    const std::optional<Owner> owner = job.AsOwner();
    if (!owner) continue;
    const auto rename = [&](Process& process) {
      if (JobOf(process) && process.owners.front().id == job.alias) process.owners.front() = *owner;
      if (JobOf(process) && *JobOf(process) == owner) job.has_cgroup = true;
    };
    for (Gpu& gpu : node.gpus) {
      AddClaims(job, *owner, gpu);
      AdoptPbsProcesses(job, gpu);
      std::ranges::for_each(gpu.sample.processes, rename);
      for (MemorySample& memory_sample : gpu.sample.memory_samples)
        std::ranges::for_each(memory_sample.processes, rename);
    }
  }
  WarnOfLeftovers(node);
}

void JobTracker::ChargeJobs(const Node& node, std::span<const DeviceInterval> intervals,
                            std::span<const Event> events) {
  for (const Event& event : events) ChargeWithFault(node, event);
  for (auto first = intervals.begin(); first != intervals.end();) {
    const auto next = std::find_if(first + 1, intervals.end(),
                                   [](const DeviceInterval& device) { return !device.partition; });
    ChargeWithUse(node, {first, next});
    first = next;
  }
  if (resuming_ && !node.ready) return;
  if (const auto before = std::exchange(charged_until_, node.taken_at);
      before && FollowsPause(node, *before))
    unobserved_for_ = unobserved_for_.value_or(GapCause::kPaused);
  if (!interrupted_until_) interrupted_until_ = node.taken_at + kTimeToKeepInterrupted;
  if (node.taken_at > *interrupted_until_) interrupted_.clear();
  if (std::exchange(resuming_, false)) {
    for (Job& job : running_) {
      if (!job.IsObserved()) AddGapUntil(job, node.taken_at);
    }
  }
  AdvanceJobs(node);
}

void JobTracker::AdvanceJobs(const Node& node) {
  std::map<std::string_view, JobShares> shares_by_device;
  const auto share_of = [&](const Job& job, const UsageAccount& account) {
    const Gpu* gpu = FindGpu(node.gpus, account.gpu_uuid);
    if (gpu == nullptr) return 1.0;
    const DeviceRef device{gpu, PartitionOf(*gpu, account.partition_uuid)};
    if (!job.Holds(device)) return 1.0;  // The job's partition has been deleted.
    const auto [shares, is_new] = shares_by_device.try_emplace(device.Uuid());
    if (is_new) shares->second = SharesOf(device);
    return shares->second.ShareOfIdleTime(job);
  };
  for (Job& job : running_) {
    // It is not known yet whether an observed job outlasted the agent's absence or pause.
    if (job.IsObserved() && unobserved_for_) continue;
    UsageSummary& summary = job.summary;
    const double seconds = Seconds(node.taken_at - job.started_at);
    const double added = seconds - std::exchange(summary.seconds, seconds);
    summary.end = node.time;
    if (job.kind == JobKind::kManual) continue;
    for (UsageAccount& account : summary.accounts) {
      if (StillHolds(job, account)) {
        account.others_seconds += added * (1 - share_of(job, account));
      } else {
        account.absent_seconds += added;
      }
    }
  }
}

void JobTracker::FollowObserved(const Node& node, std::vector<Job> observed,
                                const std::function<std::int64_t()>& next_serial) {
  // After a pause of the agent, a GPU lists no processes until it has been read again.
  const auto is_unread = [](const Gpu& gpu) { return HasReason(gpu, "agent_resuming"); };
  if (resuming_ || std::ranges::any_of(node.gpus, is_unread)) return;
  const std::optional<GapCause> resuming = std::exchange(unobserved_for_, std::nullopt);
  const auto find_now = [&](const Job& job) {
    return std::ranges::find_if(
        observed, [&](const Job& other) { return other.kind == job.kind && other.id == job.id; });
  };
  for (auto i = std::ssize(running_); i-- > 0;) {
    Job& job = running_[i];
    if (!job.IsObserved()) continue;
    if (find_now(job) == observed.end()) {
      End(running_.begin() + i, resuming ? JobState::kInterrupted : JobState::kStopped);
    } else if (resuming) {
      AddGapUntil(job, node.taken_at, *resuming);
    }
  }
  if (resuming) AdvanceJobs(node);
  for (Job& job : running_) {
    if (!job.IsObserved()) continue;
    const auto now = find_now(job);
    UpdateObserved(job, *now, node);
    observed.erase(now);
  }
  for (Job& job : observed) {
    job.serial = next_serial();
    Begin(std::move(job), node);
    started_unasked_ = true;
  }
}

void JobTracker::NoteGaps(const Node& node, const std::map<std::string, Gap>& gaps) {
  for (const auto& [uuid, gap] : gaps) {
    for (Job& job : running_) {
      if (UsesGpu(job, uuid) && FindGpu(node.gpus, uuid)) AddGapWithin(job, gap, node);
    }
  }
}

void JobTracker::ChargeWithUse(const Node& node, std::span<const DeviceInterval> intervals) {
  if (running_.empty()) return;
  std::vector<JobShares> shares;
  for (const DeviceInterval& device : intervals) shares.push_back(SharesOf(device));
  const DeviceInterval& whole = intervals.front();
  for (Job& job : running_) {
    if (whole.gap && UsesGpu(job, whole.Uuid()))
      AddGapWithin(job, {whole.interval.start, whole.interval.end, *whole.gap}, node);
    double joules_of_partitions = 0;
    for (std::size_t i = intervals.size(); i-- > 0;) {
      if (!job.Holds(intervals[i])) continue;
      const std::optional<DeviceInterval> part = PartWithin(intervals[i], job, node);
      if (!part) continue;
      const Attribution attribution = shares[i].AttributionOf(job);
      const double joules = part->interval.totals[UsageTotal::kEnergy].value_or(0);
      double fraction = FractionOfEnergy(*part, attribution);
      // A GPU's energy is divided among its partitions first, and among their processes after that.
      if (part->IsPartitioned() && joules > 0) fraction = joules_of_partitions / joules;
      joules_of_partitions += fraction * joules;
      UsageAccount& account = OpenAccount(job.summary, *part);
      const Interval charged = Charge(account, *part, attribution, fraction);
      account.timeline.Add(Seconds(charged.start - WallTimeOf(node, job.started_at)), charged);
      listener_.on_charge(job, *part, charged, attribution);
      if (attribution.idle_share < 1)
        shared_activity_.ShareActivity(job, account, charged, part->interval,
                                       attribution.idle_share);
      if (job.IsObserved()) continue;  // Pods share GPUs for days, and saving each round is costly.
      const auto is_foreign = [&](const EnergyShare& share) {
        return attribution.share_of(share.process) == 0;
      };
      sharing_ = sharing_ || std::ranges::any_of(part->shares, is_foreign);
    }
  }
}

void JobTracker::ChargeWithFault(const Node& node, const Event& event) {
  const Gpu* gpu = FindGpu(node.gpus, event.uuid);
  if (event.uuid.empty()) ChargeWithFaultOfNode(node, event);
  if (gpu == nullptr) return;
  const bool by_process = event.process && event.partition_uuid.empty();
  const Partition* partition =
      PartitionOf(*gpu, by_process ? event.process->partition_uuid : event.partition_uuid);
  const JobShares of_holders = SharesOf({gpu, partition});
  for (Job& job : running_) {
    // The kernel log can reveal Xids from before the job.
    if (event.reason.since < WallTimeOf(node, job.started_at)) continue;
    JobShares shares = of_holders;
    if (!job.Holds({gpu, partition})) shares.Add(job);
    ChargeFault(job.summary, event, shares.AttributionOf(job));
  }
  for (Job& job : interrupted_) {
    if (event.reason.since < job.summary.start || event.reason.since > job.summary.end) continue;
    JobShares shares = of_holders;
    shares.Add(job);
    ChargeFault(job.summary, event, shares.AttributionOf(job));
    ended_.push_back(job);
  }
}

void JobTracker::ChargeWithFaultOfNode(const Node& node, const Event& event) {
  for (Job& job : running_) {
    if (event.reason.since >= WallTimeOf(node, job.started_at)) AddFault(job.summary, event);
  }
  for (Job& job : interrupted_) {
    if (event.reason.since < job.summary.start || event.reason.since > job.summary.end) continue;
    AddFault(job.summary, event);
    ended_.push_back(job);
  }
}

std::set<std::string> JobTracker::HeldGpus() const {
  std::set<std::string> held;
  for (const Job& job : running_) {
    if (job.IsObserved()) continue;
    for (const UsageAccount& account : job.summary.accounts) held.insert(account.gpu_uuid);
  }
  return held;
}

JobShares JobTracker::SharesOf(DeviceRef device) const {
  JobShares shares;
  for (const Job& job : running_) {
    if (job.Holds(device)) shares.Add(job);
  }
  return shares;
}

// A process outside any job's cgroup counts as the job's only if it has no other owner, belongs to
// the job's user, is newer than the job, and is on a device on which that user has no other job.
std::vector<Process> JobTracker::LeftoversOf(const Job& job, const Node& node) const {
  std::vector<Process> found;
  for (const Gpu& gpu : node.gpus) {
    for (const Process& process : gpu.sample.processes) {
      const Partition* partition = PartitionOf(gpu, process.partition_uuid);
      const bool belongs_to_job =
          JobOf(process)
              ? *JobOf(process) == job.AsOwner()
              : process.owners.empty() && job.Holds({&gpu, partition}) && process.uid == job.uid &&
                    process.started_at >= job.started_at &&
                    SharesOf({&gpu, partition}).AttributionOf(job).share_of(process) == 1;
      if (belongs_to_job && found.size() < kMaxLeftovers &&
          std::ranges::count(found, process.pid, &Process::pid) == 0)
        found.push_back(process);
    }
  }
  return found;
}

void JobTracker::WarnOfLeftovers(Node& node) {
  std::erase_if(leftovers_, [&](const Leftover& leftover) {
    bool still_present = false;
    for (Gpu& gpu : node.gpus) {
      if (!HasProcess(gpu, leftover.process)) continue;
      still_present = true;
      AdoptPbsLeftover(leftover.process, leftover.job_id, gpu);
      if (node.taken_at - leftover.since < kLeftoverGracePeriod || HasReason(gpu, kLeftoverCode))
        continue;
      AddReason(
          gpu, {std::string(kLeftoverCode),
                fmt::format("job {} has ended, but has left a process on the GPU", leftover.job_id),
                "find the process with `gpuward list`, and end it"});
    }
    return !still_present && node.ready;
  });
}

Job JobTracker::End(std::vector<Job>::iterator job, JobState state) {
  job->state = state;
  listener_.on_end(*job);
  just_ended_.push_back(*job);
  ended_.push_back(std::move(*job));
  running_.erase(job);
  return ended_.back();
}

}  // namespace gpuward::agent
