#include "kube/drain/drain_reconciler.h"

#include "api/client.h"
#include "api/cordon_report.h"
#include "base/log.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"
#include "config/directories.h"
#include "kube/drain/node_patches.h"
#include "kube/drain/remaining_pods.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kReportInterval = 1s;
// This is longer than an on-demand agent waits for its next client. With a shorter delay, that
// agent would never exit.
constexpr auto kDelayAfterRefusal = 10s;
constexpr auto kRequestTimeout = 8s;
constexpr auto kMaxRetryDelay = 15s;
constexpr std::size_t kMaxTextBytes = 1000;

}  // namespace

/// Makes the blocking requests to the agent and to the API server, on a background thread.
class DrainReconciler::Steps {
 public:
  struct Outcome {
    std::chrono::nanoseconds delay;  // The time until the next step.
    std::string problem;
  };

  Steps(NodeWatch watch, const std::string& kubeconfig, std::string node_name,
        std::string agent_socket)
      : watch_(std::move(watch)),
        api_(kubeconfig),
        fetch_pod_(PodLookups::FetchFromApiServer(kubeconfig)),
        node_name_(std::move(node_name)),
        agent_socket_(std::move(agent_socket)) {}

  Outcome Step(const PodListing& pods) {
    const auto view = watch_->Snapshot();
    const WatchedNode* node =
        view.entries.empty() || !view.problem.empty() ? nullptr : view.entries.front().item.get();
    std::string problem =
        view.problem.empty() ? problem_ : "cannot watch the node: " + view.problem;
    if (problem.empty() && view.version > 0 && !node)
      problem = "Kubernetes has no node " + node_name_;
    const Result<api::WantedDrain> wanted = Report(node, HasJobs(node, pods), problem);
    if (!wanted) {
      const int code = wanted.error().system_code;
      const bool is_absent = code == ENOENT || code == ECONNREFUSED;
      return {is_absent ? kReportInterval : kDelayAfterRefusal, problem_};
    }
    if (!node) return {kReportInterval, problem_};
    if (const std::optional<NodePatch> patch = NextPatch(node_name_, *node, *wanted); !patch) {
      // A refused patch changes the report, and the agent's first answer to a changed report is
      // empty. Such an answer therefore does not show that the problem has ended.
      if (wanted->cordon || SinceBoot() > retry_at_ + kMaxRetryDelay) problem_.clear();
    } else if (SinceBoot() >= retry_at_) {
      Apply(*patch);
    }
    return {kReportInterval, problem_};
  }

 private:
  std::optional<bool> HasJobs(const WatchedNode* node, const PodListing& pods) {
    if (node == nullptr || (!node->is_cordoned && !node->is_tainted)) {
      remaining_pods_.reset();
      return std::nullopt;
    }
    if (!remaining_pods_) remaining_pods_.emplace(fetch_pod_, SinceBoot());
    return remaining_pods_->Any(pods, SinceBoot());
  }

  Result<api::WantedDrain> Report(const WatchedNode* node, std::optional<bool> has_jobs,
                                  const std::string& problem) {
    api::QueryParameters parameters;
    const auto add = [&](std::string_view name, std::string_view text) {
      if (!text.empty()) parameters.emplace_back(name, TruncateToBytes(text, kMaxTextBytes));
    };
    const SchedulerState state = node ? CordonStateOf(*node) : SchedulerState::kUnknown;
    add("state", EnumName(state));
    if (state == SchedulerState::kDrainedByGpuward) add("reason", node->cordon_reason);
    if (node != nullptr && node->is_tainted)
      add("taint", node->taint_reason.empty() ? kRepairTaint : node->taint_reason);
    if (has_jobs) add("has_jobs", *has_jobs ? "true" : "false");
    add("problem", problem);
    const DocumentValue answer = TRY(ParseJson(TRY(
        api::CallAgent(agent_socket_, "POST", api::kCordonRoute, parameters, kRequestTimeout))));
    api::WantedDrain wanted;
    if (const DocumentValue* cordon = answer.Find("cordon")) wanted.cordon = cordon->text;
    if (const DocumentValue* taint = answer.Find("taint")) wanted.taint = taint->text;
    return wanted;
  }

  void Apply(const NodePatch& patch) {
    const Result<DocumentValue> applied =
        api_.Ask("PATCH", NodePath(node_name_).append(patch.query), patch.content_type, patch.body);
    // After a conflict, the watch brings the newer node and the next step decides again.
    if (applied || applied.error().system_code == EEXIST) {
      problem_.clear();
      backoff_.Reset();
      return;
    }
    retry_at_ = SinceBoot() + backoff_.Next();
    const std::string problem =
        fmt::format("cannot {} the node: {}", patch.verb, MessageWithHint(applied.error()));
    if (std::exchange(problem_, problem) != problem) Log(LogLevel::kWarning, problem);
  }

  NodeWatch watch_;
  ApiServerClient api_;
  PodLookups::Fetch fetch_pod_;
  std::string node_name_;
  std::string agent_socket_;
  std::optional<RemainingPods> remaining_pods_;  // It exists while the node is drained.
  JitteredBackoff backoff_{kMaxRetryDelay};
  std::chrono::nanoseconds retry_at_{};  // The time counts from boot.
  std::string problem_;
};

DrainReconciler::DrainReconciler(net::EventLoop& loop, NodeWatch node,
                                 const std::string& kubeconfig, const std::string& node_name,
                                 const std::string& runtime_dir)
    : steps_(std::make_shared<Steps>(std::move(node), kubeconfig, node_name,
                                     runtime_dir + config::kSocketFile)),
      requests_(loop),
      tick_(loop, [this] { Tick(); }) {
  tick_.After(0s);
}

void DrainReconciler::Tick() {
  requests_.Fetch([steps = steps_, pods = pods_] { return steps->Step(*pods); },
                  [this](Steps::Outcome outcome) {
                    problem_ = std::move(outcome.problem);
                    tick_.After(outcome.delay);
                  });
}

}  // namespace gpuward::kube
