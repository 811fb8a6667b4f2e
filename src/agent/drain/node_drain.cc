#include "agent/drain/node_drain.h"

#include <algorithm>

#include "agent/drain/scheduler_daemons.h"
#include "base/log.h"
#include "base/system/process.h"
#include "base/time/clock.h"
#include "control/drain_reason.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr auto kSearchInterval = 60s;
// This is longer than `gpuward kube` waits for the API server before it reports again.
constexpr auto kMaxCordonReportAge = 20s;

bool AnyPodHoldsGpu(const Node& node) {
  return std::ranges::any_of(node.gpus, [](const Gpu& gpu) {
    return std::ranges::any_of(gpu.claims,
                               [](const Claim& claim) { return !claim.owner.pod_name.empty(); });
  });
}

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
  wanted_cordon_.reset();
  if (status.scheduler == Scheduler::kSlurm) {
    slurm_.Describe(status, causes_changed_at_);
    if (node.ready) slurm_.Act(node, DrainWantedByAgent(node, false), interval_);
  } else if (status.scheduler == Scheduler::kKubernetes) {
    DescribeCordon(node);
    wanted_cordon_ = DrainWantedByAgent(node, offers_gpus_);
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
  } else if (runs_in_pod || cordon_reported_at_) {
    record_.found_scheduler = Scheduler::kKubernetes;
  }
  return record_.found_scheduler;
}

void NodeDrain::DescribeCordon(Node& node) const {
  DrainStatus& status = node.drain;
  if (!cordon_reported_at_ || SinceBoot() - *cordon_reported_at_ > kMaxCordonReportAge) {
    status.problem = "`gpuward kube` is not reporting; start it, or set `scheduler: none`";
    return;
  }
  status.state = cordon_.state;
  status.scheduler_reason = cordon_.scheduler_reason;
  status.problem = cordon_.problem;
  status.has_jobs = AnyPodHoldsGpu(node);
}

std::optional<std::string> NodeDrain::OnCordonReport(const DrainStatus& report) {
  cordon_reported_at_ = SinceBoot();
  if (std::exchange(cordon_, report) == report) return wanted_cordon_;
  // What is wanted depends on the cordon, so it is decided again first.
  wanted_cordon_.reset();
  setup_.publish_soon();
  return std::nullopt;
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
