#include "kube/node_cordon.h"

#include "api/client.h"
#include "api/cordon_report.h"
#include "api/response.h"
#include "base/log.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"
#include "config/directories.h"
#include "model/drain.h"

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

SchedulerState StateOf(const WatchedNode& node) {
  if (!node.is_cordoned) return SchedulerState::kInService;
  return node.cordon_reason.empty() ? SchedulerState::kDrainedByOthers
                                    : SchedulerState::kDrainedByGpuward;
}

/// Returns the reason to apply, which is empty to lift the cordon, or no value to change nothing.
std::optional<std::string> ChangeFor(const WatchedNode& node, std::optional<std::string> wanted) {
  if (StateOf(node) == SchedulerState::kDrainedByOthers) return std::nullopt;
  // The mark is removed after `kubectl uncordon`, or the next cordon would look like gpuward's.
  if (!node.is_cordoned && !wanted) wanted = "";
  const bool is_so = wanted == node.cordon_reason && node.is_cordoned != node.cordon_reason.empty();
  return is_so ? std::nullopt : wanted;
}

// This is for a server-side apply, which removes an omitted field only if nobody else has set it.
// So even a cordon that was lifted and set again behind gpuward's back stays. With the resource
// version, the server refuses the change if anybody has changed the node since gpuward saw it.
std::string CordonJson(const std::string& name, const WatchedNode& node,
                       const std::string& reason) {
  return api::JsonObject([&](JsonWriter& json) {
    json.Field("apiVersion", "v1");
    json.Field("kind", "Node");
    json.Key("metadata").Object([&] {
      json.Field("name", name);
      json.Field("uid", node.uid);
      json.Field("resourceVersion", node.resource_version);
      if (!reason.empty())
        json.Key("annotations").Object([&] { json.Field(kCordonAnnotation, reason); });
    });
    if (!reason.empty()) json.Key("spec").Object([&] { json.Field("unschedulable", true); });
  });
}

}  // namespace

/// The part that blocks.
class NodeCordon::Reconciler {
 public:
  struct Outcome {
    std::chrono::nanoseconds delay;  // The time until the next step.
    std::string problem;
  };

  Reconciler(NodeWatch watch, const std::string& kubeconfig, std::string node_name,
             std::string agent_socket)
      : watch_(std::move(watch)),
        api_(kubeconfig),
        node_name_(std::move(node_name)),
        agent_socket_(std::move(agent_socket)) {}

  Outcome Step() {
    const auto view = watch_->Snapshot();
    const WatchedNode* node =
        view.entries.empty() || !view.problem.empty() ? nullptr : view.entries.front().item.get();
    std::string problem =
        view.problem.empty() ? problem_ : "cannot watch the node: " + view.problem;
    if (problem.empty() && view.version > 0 && !node)
      problem = "Kubernetes has no node " + node_name_;
    const Result<std::optional<std::string>> wanted = Report(node, problem);
    if (!wanted) {
      const int code = wanted.error().system_code;
      const bool is_absent = code == ENOENT || code == ECONNREFUSED;
      return {is_absent ? kReportInterval : kDelayAfterRefusal, problem_};
    }
    if (!node) return {kReportInterval, problem_};
    if (const std::optional<std::string> reason = ChangeFor(*node, *wanted); !reason) {
      // The agent gives no answer to a report that has just changed, which a refusal causes.
      if (*wanted || SinceBoot() > retry_at_ + kMaxRetryDelay) problem_.clear();
    } else if (SinceBoot() >= retry_at_) {
      Apply(*node, *reason);
    }
    return {kReportInterval, problem_};
  }

 private:
  Result<std::optional<std::string>> Report(const WatchedNode* node, const std::string& problem) {
    const SchedulerState state = node ? StateOf(*node) : SchedulerState::kUnknown;
    api::QueryParameters parameters{{"state", std::string(EnumName(state))}};
    if (state == SchedulerState::kDrainedByGpuward)
      parameters.emplace_back("reason", TruncateToBytes(node->cordon_reason, kMaxTextBytes));
    if (!problem.empty())
      parameters.emplace_back("problem", TruncateToBytes(problem, kMaxTextBytes));
    const DocumentValue answer = TRY(ParseJson(TRY(
        api::CallAgent(agent_socket_, "POST", api::kCordonRoute, parameters, kRequestTimeout))));
    const DocumentValue* reason = answer.Find("reason");
    return reason ? std::optional(reason->text) : std::nullopt;
  }

  void Apply(const WatchedNode& node, const std::string& reason) {
    const Result<DocumentValue> applied =
        api_.Ask("PATCH", NodePath(node_name_) + "?fieldManager=gpuward-cordon&force=true",
                 "application/apply-patch+yaml", CordonJson(node_name_, node, reason));
    // After a conflict, the watch brings the newer node and the next step decides again.
    if (applied || applied.error().system_code == EEXIST) {
      problem_.clear();
      backoff_.Reset();
      return;
    }
    retry_at_ = SinceBoot() + backoff_.Next();
    const std::string problem =
        fmt::format("cannot {} the node: {}", reason.empty() ? "uncordon" : "cordon",
                    MessageWithHint(applied.error()));
    if (std::exchange(problem_, problem) != problem) Log(LogLevel::kWarning, problem);
  }

  NodeWatch watch_;
  ApiServerClient api_;
  std::string node_name_;
  std::string agent_socket_;
  JitteredBackoff backoff_{kMaxRetryDelay};
  std::chrono::nanoseconds retry_at_{};  // The time counts from boot.
  std::string problem_;
};

NodeCordon::NodeCordon(net::EventLoop& loop, NodeWatch node, const std::string& kubeconfig,
                       const std::string& node_name, const std::string& runtime_dir)
    : reconciler_(std::make_shared<Reconciler>(std::move(node), kubeconfig, node_name,
                                               runtime_dir + config::kSocketFile)),
      requests_(loop),
      tick_(loop, [this] { Tick(); }) {
  tick_.After(0s);
}

void NodeCordon::Tick() {
  requests_.Fetch([reconciler = reconciler_] { return reconciler->Step(); },
                  [this](Reconciler::Outcome outcome) {
                    problem_ = std::move(outcome.problem);
                    tick_.After(outcome.delay);
                  });
}

}  // namespace gpuward::kube
