#include "agent/usage/job_book.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "base/time.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostGaps = 50;
constexpr std::size_t kMostLeftovers = 64;
constexpr auto kTimeToExit = 3s;  // A large process takes a while to give its memory back.

std::unexpected<JobRefusal> Refusal(int status, std::string_view code, std::string detail) {
  return std::unexpected(JobRefusal{status, code, std::move(detail)});
}

const Owner* JobOf(const Process& process) {
  return !process.owners.empty() && process.owners.front().IsJob() ? process.owners.data()
                                                                   : nullptr;
}

const Partition* PartitionOf(const Gpu& gpu, const std::string& uuid) {
  const auto found = std::ranges::find(gpu.sample.partitions, uuid, &Partition::uuid);
  return found == gpu.sample.partitions.end() ? nullptr : &*found;
}

void AddClaims(const Job& job, const Owner& owner, Gpu& gpu) {
  if (job.Holds(gpu, nullptr)) gpu.claims.push_back({owner});
  for (const Partition& partition : gpu.sample.partitions) {
    if (std::ranges::count(job.devices, partition.uuid) > 0)
      gpu.claims.push_back({owner, partition.uuid});
  }
}

/// The jobs that share a device, counted once so that a round's cost is linear in their number.
class Census {
 public:
  explicit Census(std::span<const Job* const> rivals) {
    for (const Job* job : rivals) Add(*job);
  }

  void Add(const Job& job) {
    ++all_;
    ++of_user_[job.uid];
    if (TakesRest(job)) ++taking_rest_;
  }

  /// By its cgroup, or else by its user. Schedulers' jobs, and those of root, share what is left.
  double StakeIn(const Process& process, const Job& job) const {
    if (const Owner* owner = JobOf(process); owner != nullptr && job.AsOwner())
      return *owner == job.AsOwner() ? 1 : 0;
    if (!process.uid) return 1 / all_;
    if (const auto own = of_user_.find(*process.uid); own != of_user_.end())
      return job.uid == own->first ? 1 / own->second : 0;
    return TakesRest(job) ? 1 / taking_rest_ : 0;
  }

  /// It refers to the census and to `job`, which is one of those counted.
  Stake StakeOf(const Job& job) const {
    return {[this, &job](const Process& process) { return StakeIn(process, job); }, 1 / all_};
  }

 private:
  static bool TakesRest(const Job& job) { return job.kind != JobKind::kManual || job.uid == 0; }

  double all_ = 0;
  double taking_rest_ = 0;
  std::map<std::uint32_t, double> of_user_;
};

/// Moves the job's end, and states that nothing is known of the time between.
void SkipTo(Job& job, std::chrono::nanoseconds since_boot) {
  Summary& summary = job.summary;
  const double seconds = std::max(Seconds(since_boot - job.started_at), summary.seconds);
  const WallTime end = summary.end + duration_cast<std::chrono::nanoseconds>(
                                         std::chrono::duration<double>(seconds - summary.seconds));
  if (summary.gaps.size() < kMostGaps) summary.gaps.push_back({summary.end, end});
  summary.end = end;
  summary.seconds = seconds;
}

}  // namespace

JobBook::JobBook(std::vector<Job> stored, std::string boot_id,
                 const std::function<std::optional<std::chrono::nanoseconds>(const Job&)>& ended_at)
    : boot_id_(std::move(boot_id)) {
  for (Job& job : stored) {
    for (const Process& process :
         job.boot_id == boot_id_ ? job.leftovers : std::span<const Process>())
      leftovers_.push_back({job.id, process, {}});
    if (job.state != JobState::kRunning) continue;
    const auto end = job.boot_id == boot_id_ && job.AsOwner() ? ended_at(job) : std::nullopt;
    if (end > job.started_at) SkipTo(job, *end);
    if (end > job.started_at || job.boot_id != boot_id_) job.state = JobState::kInterrupted;
    (job.state == JobState::kRunning ? running_ : ended_).push_back(std::move(job));
  }
}

std::expected<Job, JobRefusal> JobBook::Start(Job job, const Caller& caller, const Node& node) {
  if (!caller.privileged && (job.AsOwner() || LooksLikeSchedulersId(job.id))) {
    return Refusal(
        403, "reserved_id",
        Quoted(job.id) + " could be a scheduler's job ID; choose one that starts with a letter");
  }
  const auto namesake = std::ranges::find_if(running_, [&](const Job& other) {
    return other.id == job.id && (job.kind == JobKind::kManual || other.kind == job.kind);
  });
  if (namesake != running_.end()) {
    if (!job.AsOwner())
      return Refusal(409, "job_running",
                     fmt::format("a job {} is already running", Quoted(job.id)));
    End(namesake, JobState::kRequeued);
  }
  // A scheduler's own limits are enough, and no user may use up its room.
  const auto manual = [&](const Job& other) { return !other.AsOwner(); };
  const auto callers = [&](const Job& other) { return manual(other) && other.uid == caller.uid; };
  const bool too_many =
      std::cmp_greater_equal(std::ranges::count_if(running_, manual), kMostJobs) ||
      (!caller.privileged &&
       std::cmp_greater_equal(std::ranges::count_if(running_, callers), kMostJobsOfUser));
  if (too_many && manual(job)) {
    return Refusal(
        429, "too_many_jobs",
        fmt::format("a user may have {} jobs running, and a node {}", kMostJobsOfUser, kMostJobs));
  }

  job.boot_id = boot_id_;
  job.started_at = node.taken_at;
  job.summary = {node.time, node.time};
  for (const Gpu& gpu : node.gpus) {
    if (job.Holds(gpu, nullptr)) OpenAccount(job.summary, AccountFor(gpu));
    for (const Partition& partition : gpu.sample.partitions) {
      if (job.Holds(gpu, &partition)) OpenAccount(job.summary, AccountFor(gpu, &partition));
    }
  }
  return running_.emplace_back(std::move(job));
}

std::expected<Job, JobRefusal> JobBook::Stop(std::optional<JobKind> kind, const std::string& id,
                                             const Caller& caller, const Node& node) {
  const auto job = std::ranges::find_if(
      running_, [&](const Job& j) { return j.id == id && j.kind == kind.value_or(j.kind); });
  if (job == running_.end())
    return Refusal(404, "unknown_job", fmt::format("no job {} is running", Quoted(id)));
  if (!caller.privileged && (job->AsOwner() || job->uid != caller.uid)) {
    return Refusal(403, "not_permitted",
                   fmt::format("job {} is {}", Quoted(id),
                               job->AsOwner() ? "the scheduler's to stop" : "another user's"));
  }
  if (resuming_) SkipTo(*job, node.taken_at);
  if (kind && job->AsOwner()) job->leftovers = LeftoversOf(*job, node);
  for (const Process& process : job->leftovers) leftovers_.push_back({id, process, node.taken_at});
  return End(job, JobState::kStopped);
}

void JobBook::Annotate(Node& node) {
  for (const Job& job : running_) {
    const std::optional<Owner> owner = job.AsOwner();
    if (!owner) continue;
    const auto rename = [&](Process& process) {
      if (JobOf(process) && process.owners.front().id == job.alias) process.owners.front() = *owner;
      if (JobOf(process) && *JobOf(process) == owner) with_cgroup_.insert(job.serial);
    };
    for (Gpu& gpu : node.gpus) {
      AddClaims(job, *owner, gpu);
      std::ranges::for_each(gpu.sample.processes, rename);
      for (Glimpse& glimpse : gpu.sample.glimpses) std::ranges::for_each(glimpse.processes, rename);
    }
  }
  WarnOfLeftovers(node);
}

void JobBook::Take(const Node& node, std::span<const DeviceSlice> slices,
                   std::span<const Event> events) {
  for (const Event& event : events) ChargeWithFault(node, event);
  if (resuming_ && !node.ready) return;
  const bool resuming = std::exchange(resuming_, false);
  for (Job& job : running_) {
    if (resuming) SkipTo(job, node.taken_at);
    job.summary.end = node.time;
    job.summary.seconds = Seconds(node.taken_at - job.started_at);
  }
  if (resuming) return;
  for (const DeviceSlice& device : slices) {
    std::optional<Census> manual;
    std::optional<Census> scheduled;
    for (Job& job : running_) {
      if (!job.Holds(device.gpu, device.partition)) continue;
      // The first slice reaches back before the job, if only by the time that a round takes.
      const WallTime start = WallTimeOf(node, job.started_at);
      if (device.slice.end <= start) continue;
      DeviceSlice within = device;
      within.slice = device.slice.Part(start, device.slice.end);
      std::optional<Census>& census = job.kind == JobKind::kManual ? manual : scheduled;
      if (!census) census.emplace(Rivals(job, device.gpu, device.partition));
      Charge(job.summary, within, census->StakeOf(job));
    }
  }
}

void JobBook::ChargeWithFault(const Node& node, const Event& event) {
  const Gpu* gpu = FindGpu(node.gpus, event.uuid);
  if (gpu == nullptr || event.reason.code == kLeftoverCode) return;
  const bool by_process = event.process && event.partition_uuid.empty();
  const Partition* partition =
      PartitionOf(*gpu, by_process ? event.process->partition_uuid : event.partition_uuid);
  std::optional<Census> manual;
  std::optional<Census> scheduled;
  for (Job& job : running_) {
    // The kernel's log can bring up Xids from before the job.
    if (event.reason.since < WallTimeOf(node, job.started_at)) continue;
    std::optional<Census>& holders = job.kind == JobKind::kManual ? manual : scheduled;
    if (!holders) holders.emplace(Rivals(job, *gpu, partition));
    Census census = *holders;
    if (!job.Holds(*gpu, partition)) census.Add(job);
    ChargeFault(job.summary, event, census.StakeOf(job));
  }
}

std::set<std::string> JobBook::HeldGpus() const {
  std::set<std::string> held;
  for (const Job& job : running_) {
    for (const Account& account : job.summary.accounts) held.insert(account.gpu_uuid);
  }
  return held;
}

// A job that anybody can start must not change what a scheduler's job is charged.
std::vector<const Job*> JobBook::Rivals(const Job& job, const Gpu& gpu,
                                        const Partition* partition) const {
  std::vector<const Job*> rivals;
  for (const Job& other : running_) {
    const bool alike = (other.kind == JobKind::kManual) == (job.kind == JobKind::kManual);
    if (alike && other.Holds(gpu, partition)) rivals.push_back(&other);
  }
  return rivals;
}

// Where the job has no cgroup that we know of, a process must have no other owner, and be the
// user's, newer than the job, and on a device that the user has no other job on.
std::vector<Process> JobBook::LeftoversOf(const Job& job, const Node& node) const {
  std::vector<Process> found;
  for (const Gpu& gpu : node.gpus) {
    for (const Process& process : gpu.sample.processes) {
      const Partition* partition = PartitionOf(gpu, process.partition_uuid);
      const bool its_own = JobOf(process)
                               ? *JobOf(process) == job.AsOwner()
                               : process.owners.empty() && !with_cgroup_.contains(job.serial) &&
                                     job.Holds(gpu, partition) && process.uid == job.uid &&
                                     process.started_at >= job.started_at &&
                                     Census(Rivals(job, gpu, partition)).StakeIn(process, job) == 1;
      if (its_own && found.size() < kMostLeftovers &&
          std::ranges::count(found, process.pid, &Process::pid) == 0)
        found.push_back(process);
    }
  }
  return found;
}

void JobBook::WarnOfLeftovers(Node& node) {
  std::erase_if(leftovers_, [&](const Leftover& leftover) {
    bool there = false;
    for (Gpu& gpu : node.gpus) {
      if (!HasProcess(gpu, leftover.process)) continue;
      there = true;
      if (node.taken_at - leftover.since < kTimeToExit || HasReason(gpu, kLeftoverCode)) continue;
      AddReason(gpu,
                {std::string(kLeftoverCode),
                 fmt::format("job {} has ended, but has left a process on it", leftover.job_id),
                 "find it with `gpuward list`, and end it"});
    }
    return !there && node.ready;
  });
}

Job JobBook::End(std::vector<Job>::iterator job, JobState state) {
  job->state = state;
  with_cgroup_.erase(job->serial);
  ended_.push_back(std::move(*job));
  running_.erase(job);
  return ended_.back();
}

}  // namespace gpuward::agent
