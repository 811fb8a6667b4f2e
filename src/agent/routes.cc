#include "agent/routes.h"

#include <unistd.h>

#include <algorithm>

#include "api/client.h"
#include "api/shapes.h"
#include "base/process.h"
#include "base/text.h"
#include "base/time.h"
#include "net/tcp.h"
#include "snapshot/codec.h"

namespace gpuward::agent {
namespace {

using api::Problem;
using net::Request;
using net::Response;

Response Plain(std::string body, std::string_view type = "text/plain; charset=utf-8") {
  return {.content_type = type, .body = std::make_shared<std::string>(std::move(body))};
}

// A web page can point a name of its own at 127.0.0.1, but cannot hide that name from us.
bool HostIsForeign(const Request& request, const config::Config& config) {
  if (!request.peer.to_loopback || request.host.empty()) return false;
  const std::string host = net::HostOf(request.host);
  return !net::IsLoopback(host) && host != "localhost" && host != "0.0.0.0" &&
         host != Lower(config.node_name) && host != Lower(HostName());
}

bool IsAgentsUserOrRoot(const net::Peer& peer) { return peer.uid == 0U || peer.uid == geteuid(); }

Node VisibleTo(const net::Peer& peer, const RouteContext& context) {
  Node node = context.node;
  const bool private_processes = context.config.policy.privacy == config::Privacy::kOwn;
  if (!peer.local || (private_processes && !IsAgentsUserOrRoot(peer)))
    NarrowProcesses(node, peer.uid);
  return node;
}

/// Answers with `render(node)`, for the GPUs that the query selects.
template <typename Render>
Response Document(const Request& request, const RouteContext& context, Render render) {
  const auto parameters = net::ParseQuery(request.query);
  if (!parameters) return Problem(400, "malformed_query", "the query has a bad % escape");
  std::vector<std::string> wanted;
  for (const auto& [name, value] : *parameters) {
    if (name != "gpu")
      return Problem(400, "unknown_parameter", Quoted(name) + ": only gpu is known");
    wanted.push_back(value);
  }
  Node node = VisibleTo(request.peer, context);
  if (!wanted.empty()) {
    const auto selectors = ParseSelectors(Join(wanted, ","));
    if (!selectors) return Problem(400, "bad_selector", selectors.error());
    const auto matched = CheckEachMatches(*selectors, node.gpus);
    if (!matched) return Problem(404, "unknown_gpu", matched.error());
    node.gpus = Narrow(std::move(node.gpus), *selectors);
  }
  return api::JsonResponse(render(node));
}

Response Metrics(const Request& request, const RouteContext& context) {
  return context.metrics.Answer(request, context.config.dcgm_counters,
                                context.config.policy.Serves(config::Dialect::kXpum));
}

Response Gpus(const Request& request, const RouteContext& context) {
  return Document(request, context,
                  [](const Node& node) { return api::GpusJson(node, SinceBoot()); });
}

Response Topology(const Request& request, const RouteContext& context) {
  return Document(request, context, api::TopologyJson);
}

Response Alive(const Request&, const RouteContext&) { return Plain("ok\n"); }

Response Ready(const Request&, const RouteContext& context) {
  if (!context.first_round_done) return Problem(503, "starting", "the first round is not complete");
  if (std::ranges::none_of(context.node.gpus, IsUp)) {
    return Problem(503, "no_readings", "no GPU is giving readings; /v1/gpus says why");
  }
  return Plain("ok\n");
}

Response Index(const Request&, const RouteContext& context) {
  return Plain(fmt::format("gpuward {}{}\n\n/metrics\n/v1/gpus\n/v1/topology\n/healthz\n/readyz\n",
                           Version(), context.node.simulation.empty() ? "" : " (simulated)"));
}

Response Snapshot(const Request& request, const RouteContext& context) {
  return Plain(snapshot::Encode(VisibleTo(request.peer, context)), "application/octet-stream");
}

Response Yield(const Request& request, const RouteContext& context) {
  if (!IsAgentsUserOrRoot(request.peer))
    return Problem(403, "not_permitted", "it is another user's agent");
  if (context.node.source != Source::kOnDemand) {
    return Problem(409, "not_on_demand", "only an on-demand agent yields");
  }
  context.leave();
  return Plain("ok\n");
}

struct Route {
  std::string_view path;
  Response (*answer)(const Request&, const RouteContext&);
  std::string_view method = "GET";
  bool unix_socket_only = false;
};

constexpr auto kRoutes = std::to_array<Route>({
    {"/metrics", Metrics},
    {"/v1/gpus", Gpus},
    {"/v1/topology", Topology},
    {"/healthz", Alive},
    {"/readyz", Ready},
    {"/", Index},
    {api::kSnapshotRoute, Snapshot, "GET", true},
    {api::kYieldRoute, Yield, "POST", true},
});

}  // namespace

Response Answer(const Request& request, const RouteContext& context) {
  if (HostIsForeign(request, context.config)) {
    return Problem(403, "foreign_host",
                   "on loopback, Host must be localhost, a loopback address or this node's name");
  }
  const auto* route = std::ranges::find(kRoutes, request.path, &Route::path);
  if (route == kRoutes.end() || (route->unix_socket_only && !request.peer.uid)) {
    return Problem(404, "unknown_route", "there is nothing at " + Quoted(request.path) + "; see /");
  }
  if (request.method == route->method) return route->answer(request, context);
  Response refusal = Problem(405, "method_not_allowed", fmt::format("use {}", route->method));
  refusal.headers = route->method == "GET" ? "Allow: GET, HEAD\r\n" : "Allow: POST\r\n";
  return refusal;
}

}  // namespace gpuward::agent
