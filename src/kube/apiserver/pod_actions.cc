#include "kube/apiserver/pod_actions.h"

#include <algorithm>
#include <array>

#include "base/formats/json_writer.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"

namespace gpuward::kube {
namespace {

constexpr std::size_t kMaxMessageBytes = 1000;
constexpr const char* kHowToAllowEviction =
    "add components/eviction to your kustomization, or set the Helm value evictPods=true";
constexpr const char* kHowToAllowEvents =
    "add components/pod-events to your kustomization, or set the Helm value podEvents=true";

// Each of these labels or annotations marks a pod as a member of a group.
constexpr std::array kGroupMarks{"batch.kubernetes.io/job-completion-index",
                                 "jobset.sigs.k8s.io/jobset-name",
                                 "kueue.x-k8s.io/pod-group-name",
                                 "leaderworkerset.sigs.k8s.io/name",
                                 "pod-group.scheduling.sigs.k8s.io",
                                 "ray.io/cluster",
                                 "scheduling.x-k8s.io/pod-group",
                                 "training.kubeflow.org/job-name",
                                 "volcano.sh/job-name"};

std::string NamespacePath(const Owner& pod) {
  return "/api/v1/namespaces/" + UrlEscaped(pod.pod_namespace);
}

std::string PodPath(const Owner& pod) {
  return fmt::format("{}/pods/{}", NamespacePath(pod), UrlEscaped(pod.pod_name));
}

std::string ControllerKindOf(const DocumentValue& pod) {
  for (const DocumentValue& owner : At(pod, {"metadata", "ownerReferences"}).Items()) {
    if (At(owner, {"controller"}).text == "true") return At(owner, {"kind"}).text;
  }
  return {};
}

/// Explains the API server's refusal of `attempt`, such as "evict the pod".
Failure Refusal(const Error& error, std::string_view attempt, const char* how_to_allow) {
  if (error.system_code == EACCES) {
    return Fail(ErrorCode::kNotPermitted,
                fmt::format("gpuward's service account may not {}: {}", attempt, error.message),
                how_to_allow);
  }
  return Fail(error.system_code == EBUSY ? ErrorCode::kBusy : ErrorCode::kFailed,
              fmt::format("cannot {}: {}", attempt, error.message), error.hint);
}

std::string EvictionJson(const Owner& pod) {
  JsonWriter json;
  json.Object([&] {
    json.Field("apiVersion", "policy/v1");
    json.Field("kind", "Eviction");
    json.Key("metadata").Object([&] {
      json.Field("name", pod.pod_name);
      json.Field("namespace", pod.pod_namespace);
      // The admission policy that keeps gpuward to its own node's pods selects this label.
      json.Key("labels").Object([&] { json.Field("gpuward.io/eviction", "true"); });
    });
    json.Key("deleteOptions").Object([&] {
      json.Key("preconditions").Object([&] { json.Field("uid", pod.id); });
    });
  });
  return std::move(json).Finish();
}

std::string EventJson(const Owner& pod, const PodEvent& event, const std::string& node_name) {
  const WallTime now = std::chrono::system_clock::now();
  JsonWriter json;
  json.Object([&] {
    json.Key("metadata").Object([&] {
      json.Field("name", fmt::format("{:.200}.{:x}", pod.pod_name, now.time_since_epoch().count()));
    });
    json.Key("involvedObject").Object([&] {
      json.Field("apiVersion", "v1");
      json.Field("kind", "Pod");
      json.Field("namespace", pod.pod_namespace);
      json.Field("name", pod.pod_name);
      json.Field("uid", pod.id);
    });
    json.Key("source").Object([&] {
      json.Field("component", "gpuward");
      json.Field("host", node_name);
    });
    json.Field("type", "Warning");
    json.Field("reason", event.reason);
    json.Field("message", TruncateToBytes(event.message, kMaxMessageBytes));
    json.Field("firstTimestamp", FormatTime(now));
    json.Field("lastTimestamp", FormatTime(now));
    json.Field("count", 1);
  });
  return std::move(json).Finish();
}

}  // namespace

Result<DocumentValue> PodActions::Read(const Owner& pod) {
  Result<DocumentValue> object = api_.Ask("GET", PodPath(pod));
  if (!object && object.error().system_code != ENOENT)
    return Refusal(object.error(), "get the pod", kHowToAllowEvents);
  if (!object || (!pod.id.empty() && At(*object, {"metadata", "uid"}).text != pod.id))
    return Fail(ErrorCode::kUnknownJob, "the pod no longer exists");
  if (At(*object, {"spec", "nodeName"}).text != node_name_)
    return Fail("the pod does not run on this node");
  return object;
}

Result<> PodActions::PostEvent(const Owner& pod, const PodEvent& event) {
  TRY(Read(pod));
  return SendEvent(pod, event);
}

Result<EvictionOutcome> PodActions::Evict(const Owner& pod, const PodEvent& event) {
  EvictionOutcome already_ending{false, "the pod was already ending"};
  const Result<DocumentValue> object = Read(pod);
  if (!object && object.error().code != ErrorCode::kUnknownJob) return Failure(object.error());
  if (!object || !At(*object, {"metadata", "deletionTimestamp"}).text.empty())
    return already_ending;

  const auto answer = api_.Ask("POST", PodPath(pod) + "/eviction", kJson, EvictionJson(pod));
  if (!answer && answer.error().system_code == ENOENT) return already_ending;
  if (!answer) return Refusal(answer.error(), "evict the pod", kHowToAllowEviction);
  const Result<> posted = SendEvent(pod, event);
  return EvictionOutcome{
      true, posted ? "evicted the pod"
                   : "evicted the pod without an event: " + MessageWithHint(posted.error())};
}

Result<> PodActions::CheckRightToEvict() {
  constexpr std::string_view kReview =
      R"({"apiVersion":"authorization.k8s.io/v1","kind":"SelfSubjectAccessReview","spec":)"
      R"({"resourceAttributes":{"verb":"create","resource":"pods","subresource":"eviction"}}})";
  const DocumentValue review = TRY(
      api_.Ask("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", kJson, kReview));
  if (At(review, {"status", "allowed"}).text == "true") return {};
  return Fail(ErrorCode::kNotPermitted, "gpuward's service account may not evict pods",
              kHowToAllowEviction);
}

Result<> PodActions::SendEvent(const Owner& pod, const PodEvent& event) {
  const auto answer =
      api_.Ask("POST", NamespacePath(pod) + "/events", kJson, EventJson(pod, event, node_name_));
  if (!answer) return Refusal(answer.error(), "post an event on the pod", kHowToAllowEvents);
  return {};
}

bool IsSystemPod(const DocumentValue& pod) {
  const std::string kind = ControllerKindOf(pod);
  return At(pod, {"metadata", "namespace"}).text == "kube-system" || kind == "DaemonSet" ||
         kind == "Node";
}

bool MaySpanNodes(const DocumentValue& pod) {
  const auto has = [&](std::string_view key) {
    return At(pod, {"metadata", "labels"}).Find(key) != nullptr ||
           At(pod, {"metadata", "annotations"}).Find(key) != nullptr;
  };
  if (std::ranges::any_of(kGroupMarks, has)) return true;
  const std::string kind = ControllerKindOf(pod);
  // Kubeflow makes a StatefulSet of one pod for each notebook.
  if (kind == "StatefulSet") return !has("notebook-name");
  return !kind.empty() && kind != "ReplicaSet" && kind != "Job";
}

}  // namespace gpuward::kube
