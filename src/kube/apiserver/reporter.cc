#include "kube/apiserver/reporter.h"

#include <algorithm>

#include "base/json_writer.h"
#include "base/log.h"
#include "base/time.h"
#include "base/yaml.h"
#include "net/http.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeBetweenRewrites = 5min;  // The node's object may have been made anew.
constexpr auto kLongestPause = 60s;
constexpr std::size_t kLongestMessage = 1000;
constexpr std::string_view kMerge = "application/strategic-merge-patch+json";

std::string Now() { return FormatTime(std::chrono::system_clock::now()); }

std::string EventJson(const NodeEvent& event, const std::string& node_name) {
  JsonWriter json;
  json.Object([&] {
    // By its name the server knows an event that is sent twice.
    json.Key("metadata").Object([&] {
      json.Field("name",
                 fmt::format("{:.200}.{:x}", node_name, event.time.time_since_epoch().count()));
    });
    json.Key("involvedObject").Object([&] {
      json.Field("kind", "Node");
      json.Field("name", node_name);
      json.Field("uid", node_name);  // As kubelet does, and `kubectl describe` expects.
    });
    json.Key("source").Object([&] {
      json.Field("component", "gpuward");
      json.Field("host", node_name);
    });
    json.Field("type", event.is_warning ? "Warning" : "Normal");
    json.Field("reason", event.reason);
    json.Field("message", event.message.substr(0, kLongestMessage));
    json.Field("firstTimestamp", FormatTime(event.time));
    json.Field("lastTimestamp", FormatTime(event.time));
    json.Field("count", 1);
  });
  return std::move(json).Finish();
}

}  // namespace

std::string Reporter::Sync(const NodeReport& report, std::vector<NodeEvent> events) {
  std::ranges::move(events, std::back_inserter(events_));
  while (events_.size() > kMostWaitingEvents) events_.pop_front();
  if (!IsDue(report)) return trouble_;

  const Result<> written = Write(report);
  pause_ = written ? 0s : std::clamp<std::chrono::seconds>(2 * pause_, 1s, kLongestPause);
  retry_at_ = SinceBoot() + pause_;
  const std::string trouble =
      written ? "" : "cannot update the node in Kubernetes: " + OneLine(written.error());
  if (trouble != trouble_)
    written ? LogInfo("the node in Kubernetes is up to date again")
            : Log(LogLevel::kWarning, trouble);
  return trouble_ = trouble;
}

bool Reporter::IsDue(const NodeReport& report) const {
  const auto now = SinceBoot();
  const bool stale =
      (report.condition || report.labels) && (written_ != report || now >= rewrite_at_);
  return now >= retry_at_ && (stale || !events_.empty());
}

Result<> Reporter::Write(const NodeReport& report) {
  const std::optional<Access> access = TRY(FindAccess(kubeconfig_));
  if (!access) return Fail("there is no way to the API server");
  ApiClient api = TRY(ApiClient::For(*access));
  if (SinceBoot() >= rewrite_at_) {
    TRY(LookAtNode(api));
    written_.reset();
  }
  // A node that has never had a GPU is left alone.
  const bool ours = report.has_gpus || !status_.empty();
  std::vector<Result<>> outcomes;
  if (ours && report.condition &&
      (!written_ || written_->condition != report.condition || status_.empty()))
    outcomes.push_back(WriteCondition(api, *report.condition));
  if (ours && report.labels && (!written_ || written_->labels != report.labels))
    outcomes.push_back(WriteLabels(api, *report.labels));
  if (std::ranges::all_of(outcomes, &Result<>::has_value)) {
    if (!written_) rewrite_at_ = SinceBoot() + kTimeBetweenRewrites;
    written_ = report;
  } else {
    rewrite_at_ = {};
  }
  outcomes.push_back(PostEvents(api));
  for (Result<>& outcome : outcomes) TRY(std::move(outcome));
  return {};
}

// An empty patch reads the node without a right to read all others.
Result<> Reporter::LookAtNode(ApiClient& api) {
  const Yaml node =
      TRY(ParseYaml(TRY(api.Ask("PATCH", NodePath() + "/status", kMerge, "{}")), "the node"));
  uid_ = TRY(TRY(node.Member("metadata"))->Member("uid"))->text;
  status_ = since_ = "";
  const Yaml* conditions = TRY(node.Member("status"))->Find("conditions");
  for (const Yaml& condition : conditions ? conditions->Items() : std::span<const Yaml>()) {
    if (TRY(condition.Member("type"))->text != kConditionType) continue;
    status_ = TRY(condition.Member("status"))->text;
    if (const Yaml* since = condition.Find("lastTransitionTime")) since_ = since->text;
  }
  return {};
}

// The server removes those that an earlier one of these gave, and this does not.
Result<> Reporter::WriteLabels(ApiClient& api, const Labels& labels) {
  JsonWriter json;
  json.Object([&] {
    json.Field("apiVersion", "v1");
    json.Field("kind", "Node");
    json.Key("metadata").Object([&] {
      json.Field("name", node_name_);
      json.Field("uid", uid_);  // Or it would make a node that has been deleted.
      json.Key("labels").Object([&] {
        for (const auto& [name, value] : labels) json.Field(name, value);
      });
    });
  });
  TRY(api.Ask("PATCH", NodePath() + "?fieldManager=gpuward&force=true",
              "application/apply-patch+yaml", std::move(json).Finish()));
  return {};
}

Result<> Reporter::WriteCondition(ApiClient& api, const Condition& condition) {
  const std::string since = condition.status == status_ && !since_.empty() ? since_ : Now();
  JsonWriter json;
  json.Object([&] {
    json.Key("status").Object([&] {
      json.Key("conditions").Objects(std::span(&condition, 1), [&](const Condition&) {
        json.Field("type", kConditionType);
        json.Field("status", condition.status);
        json.Field("reason", condition.reason);
        json.Field("message", condition.message.substr(0, kLongestMessage));
        json.Field("lastHeartbeatTime", Now());
        json.Field("lastTransitionTime", since);
      });
    });
  });
  TRY(api.Ask("PATCH", NodePath() + "/status", kMerge, std::move(json).Finish()));
  status_ = condition.status;
  since_ = since;
  return {};
}

Result<> Reporter::PostEvents(ApiClient& api) {
  for (; !events_.empty(); events_.pop_front()) {
    const auto posted = api.Ask("POST", "/api/v1/namespaces/default/events", "application/json",
                                EventJson(events_.front(), node_name_));
    if (!posted && posted.error().system_code != EEXIST) return Failure(posted.error());
  }
  return {};
}

std::string Reporter::NodePath() const {
  return "/api/v1/nodes/" + net::Parameter("", node_name_).substr(1);
}

}  // namespace gpuward::kube
