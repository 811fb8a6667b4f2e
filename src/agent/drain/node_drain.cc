#include "agent/drain/node_drain.h"

#include "agent/drain/scheduler_daemons.h"
#include "base/log.h"
#include "base/system/process.h"
#include "base/time/clock.h"
#include "control/drain_reason.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr auto kSearchInterval = 60s;
// A search reads all of /proc, and a node can stay drained for days with its daemon stopped.
constexpr auto kTorqueSearchInterval = 5s;

}  // namespace

NodeDrain::NodeDrain(net::EventLoop& loop, Setup setup)
    : setup_(std::move(setup)),
      file_(setup_.file),
      record_(file_.Stored()),
      slurm_(loop, setup_.publish_soon) {
  // No server would ever resume a node that has left its fleet.
  if (record_.by_operator && !Exists(setup_.enrolment_file)) {
    record_.by_operator = false;
    record_.operator_reason.clear();
  }
}

void NodeDrain::Configure(const config::Config& config) {
  configured_ = config.policy.scheduler;
  // The GPUs of a simulation, or of another root directory, are not those that Slurm hands out.
  looks_for_daemons_ = config.simulate.empty() && config.sysroot == "/";
  offers_gpus_ = config.policy.kube.offer;
  interval_ = config.interval;
  search_due_ = {};
  slurm_.AskSoon();
}

void NodeDrain::SetOperatorDrain(bool drained, const std::string& reason) {
  if (record_.by_operator == drained && record_.operator_reason == reason) return;
  record_.by_operator = drained;
  record_.operator_reason = reason;
  file_.Store(record_);
  setup_.publish_soon();
}

void NodeDrain::Annotate(Node& node) {
  if (setup_.file.empty()) return;
  DrainStatus& status = node.drain;
  status = {.by_operator = record_.by_operator, .operator_reason = record_.operator_reason};
  NoteNewCauses(node);
  status.scheduler = CurrentScheduler();
  kubernetes_.ForgetWanted();
  if (status.scheduler == Scheduler::kSlurm) {
    slurm_.Describe(status, causes_changed_at_);
    if (node.ready) slurm_.Act(node, DrainWantedByAgent(node, false), interval_);
  } else if (status.scheduler == Scheduler::kKubernetes) {
    kubernetes_.Annotate(node, offers_gpus_);
  } else if (status.scheduler == Scheduler::kTorque && !causes_.empty()) {
    status.has_jobs = TorqueHasJobs();
  }
  if (std::exchange(logged_problem_, status.problem) != status.problem && !status.problem.empty() &&
      !causes_.empty())
    LogWarning("cannot drain the node in {}: {}", DisplayName(status.scheduler), status.problem);
  AuditChange(status);
  file_.Store(record_);
}

// Whoever has just asked for a drain must not be shown what the scheduler said earlier.
void NodeDrain::NoteNewCauses(const Node& node) {
  const std::string causes = DrainReason(node, std::nullopt);
  if (std::exchange(causes_, causes) != causes) {
    causes_changed_at_ = SinceBoot();
    search_due_ = {};
    slurm_.AskSoon();
  }
  const bool has_faults = !DrainReason(node, Health::kFailed).empty();
  if (std::exchange(has_faults_, has_faults) != has_faults) slurm_.AskSoon();
}

// A scheduler that was found once is remembered, because its daemon may start after the agent.
Scheduler NodeDrain::CurrentScheduler() {
  if (configured_) {
    record_.found_scheduler = Scheduler::kNone;
    return *configured_;
  }
  if (looks_for_daemons_ && daemon_ == Scheduler::kNone && SinceBoot() >= search_due_) {
    daemon_ = FindBatchScheduler("/proc");
    search_due_ = SinceBoot() + kSearchInterval;
  }
  static const bool runs_in_pod = GetEnvironmentVariable("KUBERNETES_SERVICE_HOST").has_value();
  if (daemon_ != Scheduler::kNone) {
    record_.found_scheduler = daemon_;
  } else if (runs_in_pod || kubernetes_.HasReported()) {
    record_.found_scheduler = Scheduler::kKubernetes;
  }
  return record_.found_scheduler;
}

std::optional<bool> NodeDrain::TorqueHasJobs() {
  if (torque_jobs_directory_.empty() && SinceBoot() >= torque_search_due_) {
    torque_jobs_directory_ = FindTorqueJobsDirectory(setup_.proc_root);
    torque_search_due_ = SinceBoot() + kTorqueSearchInterval;
  }
  return HasTorqueJobs(torque_jobs_directory_);
}

api::WantedDrain NodeDrain::OnCordonReport(const CordonReport& report) {
  if (kubernetes_.TakeReport(report)) setup_.publish_soon();
  return kubernetes_.Wanted();
}

// The entries follow what the scheduler says, so they cover the drains that a hook makes too.
void NodeDrain::AuditChange(const DrainStatus& status) {
  if (status.state == SchedulerState::kUnknown) return;
  const bool is_ours = status.state == SchedulerState::kDrainedByGpuward;
  if (std::exchange(record_.drained_by_gpuward, is_ours) == is_ours ||
      status.state == SchedulerState::kDrainedByOthers)
    return;
  const Action action = is_ours ? Action::kDrain : Action::kResume;
  const std::string after(EnumName(status.state));
  const std::string message =
      is_ours ? fmt::format("{} starts no jobs on the node", DisplayName(status.scheduler))
              : fmt::format("{} starts jobs on the node again", DisplayName(status.scheduler));
  Log(LogLevel::kInfo, message);
  setup_.audit({.who = "agent", .instructions = {{action, status.scheduler_reason}}},
               {.action = action,
                .before = std::string(EnumName(is_ours ? SchedulerState::kInService
                                                       : SchedulerState::kDrainedByGpuward)),
                .wanted = after,
                .after = after,
                .outcome = Outcome::kDone,
                .message = message});
}

}  // namespace gpuward::agent
