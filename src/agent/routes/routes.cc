#include "agent/routes/routes.h"

#include <algorithm>
#include <utility>

#include "agent/routes/handlers.h"
#include "api/client.h"
#include "api/page.h"
#include "api/shapes.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "net/http/gzip.h"
#include "net/tcp.h"
#include "wire/snapshot/codec.h"

namespace gpuward::agent {
namespace {

using api::Problem;
using net::Request;
using net::Response;

// A web page can point a name of its own at 127.0.0.1, but cannot hide that name from us.
bool HostIsForeign(const Request& request, const config::Config& config) {
  if (!request.peer.to_loopback || request.host.empty()) return false;
  const std::string host = net::HostOf(request.host);
  return !net::IsLoopback(host) && host != "localhost" && host != "0.0.0.0" &&
         host != Lower(config.node_name) && host != Lower(HostName());
}

RouteResult<> Metrics(const Call& call) {
  const config::Config& config = call.context.config;
  return call.context.metrics.Answer(call.request, config.dcgm_counters,
                                     config.policy.Serves(config::Dialect::kXpum));
}

RouteResult<> Gpus(const Call& call) {
  return api::JsonResponse(api::GpusJson(TRY(call.SelectedNode()), SinceBoot()));
}

RouteResult<> Topology(const Call& call) {
  return api::JsonResponse(api::TopologyJson(TRY(call.SelectedNode())));
}

RouteResult<> Page(const Call& call) {
  return api::AgentPage(net::TakesGzip(call.request.accept_encoding));
}

RouteResult<> Meanings(const Call&) { return api::JsonResponse(api::CatalogueJson()); }

RouteResult<> Alive(const Call&) { return api::TextResponse("ok\n"); }

RouteResult<> Ready(const Call& call) {
  if (!call.context.first_round_done)
    return Refusal(503, "starting", "the first round is not complete");
  if (std::ranges::none_of(call.context.node.gpus, IsUp)) {
    return Refusal(503, "no_readings", "no GPU is giving readings; /v1/gpus says why");
  }
  return api::TextResponse("ok\n");
}

RouteResult<> Snapshot(const Call& call) {
  Node node = TRY(call.SelectedNode());
  if (call.request.peer.is_server) {
    // Without this host's clock, the readings' ages can be counted only up to the snapshot's time.
    const auto now = SinceBoot();
    node.time += now - std::exchange(node.taken_at, now);
  }
  return api::EncodedResponse(wire::Encode(node));
}

RouteResult<> Roll(const Call& call) {
  if (!call.viewer.IsPrivileged())
    return Refusal(403, "not_permitted", "it is another user's agent");
  return api::EncodedResponse(wire::Encode(call.context.sampler.CallRoll()));
}

RouteResult<> Yield(const Call& call) {
  if (!call.viewer.IsPrivileged())
    return Refusal(403, "not_permitted", "it is another user's agent");
  if (call.context.node.source != Source::kOnDemand) {
    return Refusal(409, "not_on_demand", "only an on-demand agent yields");
  }
  call.context.leave();
  return api::TextResponse("ok\n");
}

RouteResult<> Index(const Call& call);

struct Route {
  bool IsInternal() const { return path.starts_with("/internal/"); }

  std::string_view path;
  RouteResult<> (*answer)(const Call&);
  std::string_view parameters = {};
  std::string_view method = "GET";
};

constexpr auto kRoutes = std::to_array<Route>({
    {"/metrics", Metrics},
    {"/v1/gpus", Gpus, "gpu"},
    {"/v1/metrics", Meanings},
    {"/v1/topology", Topology, "gpu"},
    {"/v1/health", routes::NodeHealth, "gpu"},
    {api::kEventsRoute, routes::Events, "gpu since until after limit"},
    {"/v1/events/stream", routes::EventStream, "gpu since after"},
    {api::kStatsRoute, routes::Stats, "gpu since until"},
    {"/v1/history", routes::SeriesOverTime, "gpu since until resolution metric exact"},
    {api::kJobsRoute, routes::Jobs, "gpu id user run since limit"},
    {api::kAuditRoute, routes::Audit, api::kAuditParameters},
    {api::kCommandsRoute, routes::RunCommand, api::kCommandParameters, "POST"},
    {"/healthz", Alive},
    {"/readyz", Ready},
    {"/", Page},
    {"/v1", Index},
    {api::kSnapshotRoute, Snapshot},
    {"/internal/processes", routes::Processes},
    {api::kGpuInventoryRoute, Roll},
    {api::kYieldRoute, Yield, "", "POST"},
    {api::kAttendRoute, routes::Attend, "round", "POST"},
    {api::kStartJobRoute, routes::StartJob, "gpu kind id name alias uid user", "POST"},
    {api::kStopJobRoute, routes::StopJob, "kind id user", "POST"},
    {api::kEnrolledRoute, routes::Enrolled, "", "POST"},
    {api::kOperatorPauseRoute, routes::PauseForGpuOperator, "label", "POST"},
    {api::kOperatorResumeRoute, routes::ResumeAfterGpuOperator, "", "POST"},
});

RouteResult<> Index(const Call& call) {
  std::string text = fmt::format("gpuward {}{}\n\n", Version(),
                                 call.context.node.simulation.empty() ? "" : " (simulated)");
  for (const Route& route : kRoutes) {
    if (!route.IsInternal() && route.answer != Index && route.method == "GET")
      text.append(route.path) += '\n';
  }
  return api::TextResponse(std::move(text));
}

}  // namespace

Response Answer(const Request& request, const RouteContext& context) {
  if (HostIsForeign(request, context.config)) {
    return Problem(403, "foreign_host",
                   "on loopback, Host must be localhost, a loopback address or this node's name");
  }
  const auto* route = std::ranges::find(kRoutes, request.path, &Route::path);
  if (route == kRoutes.end() ||
      (route->IsInternal() && !request.peer.uid && !request.peer.is_server)) {
    return Problem(404, "unknown_route",
                   "there is nothing at " + Quoted(request.path) + "; see /v1");
  }
  if (request.method == route->method) {
    const RouteResult<Call> call = Call::Parse(request, context, route->parameters);
    RouteResult<> outcome = call ? route->answer(*call) : std::unexpected(call.error());
    return std::move(outcome ? *outcome : outcome.error());
  }
  Response refusal = Problem(405, "method_not_allowed", fmt::format("use {}", route->method));
  refusal.headers = route->method == "GET" ? "Allow: GET, HEAD\r\n" : "Allow: POST\r\n";
  return refusal;
}

}  // namespace gpuward::agent
