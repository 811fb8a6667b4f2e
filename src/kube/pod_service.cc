#include "kube/pod_service.h"

#include <unistd.h>

#include "api/pod_requests.h"
#include "api/request_parameters.h"
#include "api/response.h"
#include "base/log.h"
#include "base/text/unicode.h"

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

constexpr auto kCheckInterval = 10min;
constexpr auto kCheckIntervalAfterFailure = 15s;
constexpr std::size_t kMaxAnnotationBytes = 1024;

std::string LookupJson(const DocumentValue& pod) {
  return api::JsonObject([&](JsonWriter& json) {
    json.Field("uid", At(pod, {"metadata", "uid"}).text);
    json.Field("is_system", IsSystemPod(pod));
    json.Field("may_span_nodes", MaySpanNodes(pod));
    json.Key("annotations").Object([&] {
      for (const DocumentValue& annotation : At(pod, {"metadata", "annotations"}).children)
        json.Field(annotation.key, TruncateToBytes(annotation.text, kMaxAnnotationBytes));
    });
  });
}

Result<std::string> CarryOut(PodActions& actions, std::string_view route, const Owner& pod,
                             const PodEvent& event) {
  if (route == api::kPodLookupRoute) return LookupJson(TRY(actions.Read(pod)));
  if (route == api::kPodEventRoute) {
    TRY(actions.PostEvent(pod, event));
    return "{}\n";
  }
  const EvictionOutcome outcome = TRY(actions.Evict(pod, event));
  return api::JsonObject([&](JsonWriter& json) {
    json.Field("evicted", outcome.evicted);
    json.Field("message", outcome.message);
  });
}

Result<std::string> RequiredText(const api::RequestParameters& parameters, std::string_view name) {
  if (std::optional<std::string> text = parameters.Text(name)) return *std::move(text);
  return api::BadParameter(name, "the parameter is missing");
}

}  // namespace

PodService::PodService(net::EventLoop& loop, const std::string& kubeconfig,
                       const std::string& node_name)
    : actions_(std::make_shared<PodActions>(kubeconfig, node_name)), requests_(loop) {}

bool PodService::Handles(const net::HttpRequest& request) {
  if (!request.peer.uid) return false;
  if (request.method == "GET") return request.path == api::kPodLookupRoute;
  return request.method == "POST" &&
         (request.path == api::kPodEventRoute || request.path == api::kPodEvictionRoute);
}

net::HttpResponse PodService::Respond(const net::HttpRequest& request) {
  return api::ResponseOrProblem(Accept(request));
}

Result<net::HttpResponse> PodService::Accept(const net::HttpRequest& request) {
  if (request.peer.uid != 0 && request.peer.uid != geteuid())
    return Fail(ErrorCode::kNotPermitted, "only root and the user of gpuward kube may act on pods");
  const api::RequestParameters parameters =
      TRY(api::RequestParameters::Parse(request, "namespace name uid event reason"));
  Owner pod{OwnerKind::kPod, parameters.Text("uid").value_or("")};
  pod.pod_namespace = TRY(RequiredText(parameters, "namespace"));
  pod.pod_name = TRY(RequiredText(parameters, "name"));
  PodEvent event;
  if (request.path != api::kPodLookupRoute) {
    pod.id = TRY(RequiredText(parameters, "uid"));
    event.reason = TRY(RequiredText(parameters, "event"));
    event.message = TRY(RequiredText(parameters, "reason"));
  }

  auto work = [actions = actions_, route = std::string(request.path), pod, event] {
    const Result<std::string> json = CarryOut(*actions, route, pod, event);
    return json ? api::JsonResponse(*json) : api::ProblemResponse(json.error());
  };
  return net::HttpResponse{
      .deferred =
          [this, work = std::move(work)](const std::shared_ptr<net::Responder>& agent) {
            requests_.Fetch(work,
                            [agent](const net::HttpResponse& response) { agent->Reply(response); });
          },
      .extra_time = api::kPodRequestTimeout};
}

void PodService::CheckRights(bool enforces_shares) {
  if (!enforces_shares) {
    problem_.clear();
    check_due_ = {};
    return;
  }
  if (requests_.Waiting() > 0 || SinceBoot() < check_due_) return;
  requests_.Fetch(
      [actions = actions_] { return actions->CheckRightToEvict(); },
      [this](const Result<>& allowed) {
        check_due_ = SinceBoot() + (allowed ? kCheckInterval : kCheckIntervalAfterFailure);
        // The node's reporter already says so if the API server cannot be reached.
        if (!allowed && allowed.error().code != ErrorCode::kNotPermitted) return;
        const std::string problem =
            allowed ? "" : "shares are not enforced: " + MessageWithHint(allowed.error());
        if (std::exchange(problem_, problem) != problem && !allowed)
          Log(LogLevel::kWarning, problem);
      });
}

}  // namespace gpuward::kube
