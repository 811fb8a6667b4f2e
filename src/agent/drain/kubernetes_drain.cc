#include "agent/drain/kubernetes_drain.h"

#include <algorithm>

#include "base/time/clock.h"
#include "control/drain_reason.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using enum SchedulerState;

// This is longer than `gpuward kube` waits for the API server before it reports again.
constexpr auto kMaxReportAge = 20s;

bool AnyPodHoldsGpu(const Node& node) {
  return std::ranges::any_of(node.gpus, [](const Gpu& gpu) {
    return std::ranges::any_of(gpu.claims,
                               [](const Claim& claim) { return !claim.owner.pod_name.empty(); });
  });
}

}  // namespace

bool KubernetesDrain::TakeReport(const CordonReport& report) {
  reported_at_ = SinceBoot();
  if (std::exchange(report_, report) == report) return false;
  ForgetWanted();
  return true;
}

void KubernetesDrain::Annotate(Node& node, bool offers_gpus) {
  const bool is_tainted = !report_.taint_reason.empty();
  // The taint is decided as if it were the node's only drain.
  DrainStatus status =
      std::exchange(node.drain, {.state = is_tainted ? kDrainedByGpuward : kInService,
                                 .scheduler_reason = report_.taint_reason});
  if (node.ready)
    wanted_ = {.cordon = OperatorsDrainReason(status),
               .taint = DrainWantedByAgent(node, offers_gpus)};

  if (!reported_at_ || SinceBoot() - *reported_at_ > kMaxReportAge) {
    status.problem = "`gpuward kube` is not reporting; start it, or set `scheduler: none`";
  } else {
    const bool shows_taint = is_tainted && report_.cordon != kDrainedByOthers;
    status.state = shows_taint ? kDrainedByGpuward : report_.cordon;
    status.scheduler_reason = shows_taint ? report_.taint_reason : report_.cordon_reason;
    status.problem = report_.problem;
    status.has_jobs = AnyPodHoldsGpu(node) ? true : report_.has_jobs;
  }
  node.drain = std::move(status);
}

}  // namespace gpuward::agent
