#include "kube/apiserver/node_reporter.h"

#include <algorithm>

#include "base/formats/json_writer.h"
#include "base/log.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kRewriteInterval = 5min;  // The node's object may have been created again.
constexpr std::size_t kMaxMessageLength = 1000;

std::string Now() { return FormatTime(std::chrono::system_clock::now()); }

std::string EventJson(const NodeEvent& event, const std::string& node_name) {
  JsonWriter json;
  json.Object([&] {
    // The server recognises a repeated event by its name.
    json.Key("metadata").Object([&] {
      const std::size_t suffix = event.identity.empty() ? event.time.time_since_epoch().count()
                                                        : std::hash<std::string>()(event.identity);
      json.Field("name", fmt::format("{:.200}.{:x}", node_name, suffix));
    });
    json.Key("involvedObject").Object([&] {
      json.Field("kind", "Node");
      json.Field("name", node_name);
      // Kubelet uses the name here too, and `kubectl describe` expects that.
      json.Field("uid", node_name);
    });
    json.Key("source").Object([&] {
      json.Field("component", "gpuward");
      json.Field("host", node_name);
    });
    json.Field("type", event.is_warning ? "Warning" : "Normal");
    json.Field("reason", event.reason);
    json.Field("message", TruncateToBytes(event.message, kMaxMessageLength));
    json.Field("firstTimestamp", FormatTime(event.time));
    json.Field("lastTimestamp", FormatTime(event.time));
    json.Field("count", 1);
  });
  return std::move(json).Finish();
}

}  // namespace

std::string NodeReporter::Sync(const NodeReport& report, std::vector<NodeEvent> events) {
  std::ranges::move(events, std::back_inserter(events_));
  while (events_.size() > kMaxWaitingEvents) events_.pop_front();
  if (IsDue(report)) {
    tried_ = report;
    node_retries_.Record(Write(report));
  }
  if (!events_.empty() && SinceBoot() >= event_retries_.due) event_retries_.Record(PostEvents());

  const std::string& problem =
      node_retries_.problem.empty() ? event_retries_.problem : node_retries_.problem;
  if (problem != problem_)
    problem.empty() ? LogInfo("the node in Kubernetes is up to date again")
                    : Log(LogLevel::kWarning, problem);
  return problem_ = problem;
}

void NodeReporter::Retries::Record(const Result<>& outcome) {
  if (outcome) backoff.Reset();
  due = SinceBoot() + (outcome ? 0s : backoff.Next());
  problem =
      outcome ? "" : "cannot update the node in Kubernetes: " + MessageWithHint(outcome.error());
}

// A new condition does not wait for the backoff that follows a refusal of the labels.
bool NodeReporter::IsDue(const NodeReport& report) const {
  const auto now = SinceBoot();
  const bool stale =
      (report.condition || report.labels) && (written_ != report || now >= rewrite_at_);
  return stale && (now >= node_retries_.due || report != tried_);
}

Result<> NodeReporter::Write(const NodeReport& report) {
  if (SinceBoot() >= rewrite_at_) {
    TRY(ReadNodeState());
    written_.reset();
  }
  // A node that has never had a GPU is left alone.
  const bool ours = report.has_gpus || !status_.empty();
  std::vector<Result<>> outcomes;
  if (ours && report.condition &&
      (!written_ || written_->condition != report.condition || status_.empty()))
    outcomes.push_back(WriteCondition(*report.condition));
  if (ours && report.labels && (!written_ || written_->labels != report.labels))
    outcomes.push_back(WriteLabels(*report.labels));
  if (std::ranges::all_of(outcomes, &Result<>::has_value)) {
    if (!written_) rewrite_at_ = SinceBoot() + kRewriteInterval;
    written_ = report;
  } else {
    rewrite_at_ = {};
  }
  for (Result<>& outcome : outcomes) TRY(std::move(outcome));
  return {};
}

Result<> NodeReporter::ReadNodeState() {
  const DocumentValue node = TRY(api_.ReadNode(node_name_));
  uid_ = At(node, {"metadata", "uid"}).text;
  status_ = since_ = "";
  for (const DocumentValue& condition : At(node, {"status", "conditions"}).Items()) {
    if (At(condition, {"type"}).text != kConditionType) continue;
    status_ = At(condition, {"status"}).text;
    since_ = At(condition, {"lastTransitionTime"}).text;
  }
  return {};
}

// This is a server-side apply, so the server removes the labels that an earlier call set and this
// call omits.
Result<> NodeReporter::WriteLabels(const NodeLabels& labels) {
  JsonWriter json;
  json.Object([&] {
    json.Field("apiVersion", "v1");
    json.Field("kind", "Node");
    json.Key("metadata").Object([&] {
      json.Field("name", node_name_);
      // Without the UID, the request would create a deleted node again.
      json.Field("uid", uid_);
      json.Key("labels").Object([&] {
        for (const auto& [name, value] : labels) json.Field(name, value);
      });
    });
  });
  TRY(api_.Ask("PATCH", NodePath(node_name_) + "?fieldManager=gpuward&force=true",
               "application/apply-patch+yaml", std::move(json).Finish()));
  return {};
}

Result<> NodeReporter::WriteCondition(const NodeCondition& condition) {
  const std::string since = condition.status == status_ && !since_.empty() ? since_ : Now();
  JsonWriter json;
  json.Object([&] {
    json.Key("status").Object([&] {
      json.Key("conditions").Objects(std::span(&condition, 1), [&](const NodeCondition&) {
        json.Field("type", kConditionType);
        json.Field("status", condition.status);
        json.Field("reason", condition.reason);
        json.Field("message", TruncateToBytes(condition.message, kMaxMessageLength));
        json.Field("lastHeartbeatTime", Now());
        json.Field("lastTransitionTime", since);
      });
    });
  });
  TRY(api_.Ask("PATCH", NodePath(node_name_) + "/status", kStrategicPatch,
               std::move(json).Finish()));
  status_ = condition.status;
  since_ = since;
  return {};
}

Result<> NodeReporter::PostEvents() {
  for (; !events_.empty(); events_.pop_front()) {
    const auto posted = api_.Ask("POST", "/api/v1/namespaces/default/events", kJson,
                                 EventJson(events_.front(), node_name_));
    const int code = posted ? 0 : posted.error().system_code;
    if (code == EINVAL) {
      LogWarning("the event {} is dropped, because Kubernetes refuses it: {}",
                 events_.front().reason, MessageWithHint(posted.error()));
    } else if (!posted && code != EEXIST) {
      // A missing permission may be granted later, so the event is kept. But an admission policy
      // may forbid only this event, so it moves to the back.
      if (code == EACCES) std::ranges::rotate(events_, events_.begin() + 1);
      return Failure(posted.error());
    }
  }
  return {};
}

}  // namespace gpuward::kube
