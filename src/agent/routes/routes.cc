#include "agent/routes/routes.h"

#include <algorithm>
#include <utility>

#include "agent/routes/handlers.h"
#include "api/client.h"
#include "api/cordon_report.h"
#include "api/gpu_documents.h"
#include "api/openapi.h"
#include "api/page.h"
#include "api/repair_documents.h"
#include "api/response.h"
#include "api/router.h"
#include "api/signal_report.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "net/http/gzip.h"
#include "net/tcp.h"
#include "wire/records/history_reply.h"
#include "wire/snapshot/codec.h"

namespace gpuward::agent {
namespace {

using net::HttpRequest;
using net::HttpResponse;

/// Detects DNS rebinding. A web site can point its own name at 127.0.0.1, but the visitor's browser
/// still sends that name in the Host header.
bool HostIsForeign(const HttpRequest& request, const config::Config& config) {
  if (!request.peer.to_loopback || request.host.empty()) return false;
  const std::string host = net::HostOf(request.host);
  return !net::IsLoopback(host) && host != "localhost" && host != "0.0.0.0" &&
         host != Lower(config.node_name) && host != Lower(HostName());
}

Result<HttpResponse> Metrics(const AgentRequest& request) {
  const config::Config& config = request.context.config;
  const std::string amd_prefix = config.policy.amd_prefix.value_or("");
  return request.context.metrics.Answer(request.http,
                                        {.dcgm = config.dcgm_counters,
                                         .xpum = config.policy.Serves(config::Dialect::kXpum),
                                         .xpum2 = config.policy.Serves(config::Dialect::kXpum2),
                                         .amd = config.policy.Serves(config::Dialect::kAmd),
                                         .amd_prefix = amd_prefix});
}

Result<HttpResponse> Gpus(const AgentRequest& request) {
  return api::JsonResponse(api::GpusJson(TRY(request.SelectedNode()), SinceBoot()));
}

Result<HttpResponse> Topology(const AgentRequest& request) {
  return api::JsonResponse(api::TopologyJson(TRY(request.SelectedNode())));
}

Result<HttpResponse> Repairs(const AgentRequest& request) {
  const Node& node = request.context.node;
  RepairList list;
  list.repairs.reserve(node.repairs.size());
  for (const Repair& repair : node.repairs)
    list.repairs.push_back({node.name, !node.simulation.empty(), true, repair});
  return api::RepairsResponse(request.http.accept == api::kRecordsType, list);
}

Result<HttpResponse> Page(const AgentRequest& request) {
  return api::AgentPage(net::AcceptsGzip(request.http.accept_encoding));
}

Result<HttpResponse> MetricCatalogue(const AgentRequest&) {
  return api::JsonResponse(api::CatalogueJson());
}

Result<HttpResponse> Alive(const AgentRequest&) { return api::TextResponse("ok\n"); }

Result<HttpResponse> Ready(const AgentRequest& request) {
  if (!request.context.first_round_done)
    return Fail(ErrorCode::kStarting, "the first round is not complete");
  if (std::ranges::none_of(request.context.node.gpus, IsUp)) {
    return Fail(ErrorCode::kNoReadings, "no GPU has readings", "/v1/gpus says why");
  }
  return api::TextResponse("ok\n");
}

HttpResponse SnapshotResponse(const AgentRequest& request, Node node) {
  if (request.http.peer.is_fleet_server) {
    // The server lacks this host's clock, so it can count the readings' ages only up to the
    // snapshot's time. Moving that time to the present makes the ages right.
    const auto now = SinceBoot();
    node.time += now - std::exchange(node.taken_at, now);
  }
  return api::EncodedResponse(wire::Encode(node));
}

Result<HttpResponse> Snapshot(const AgentRequest& request) {
  return SnapshotResponse(request, TRY(request.SelectedNode()));
}

Result<HttpResponse> SnapshotWithProcesses(const AgentRequest& request) {
  const RouteContext& context = request.context;
  return SnapshotResponse(request, TRY(request.access.ProcessesForFleet(
                                       context.node, context.config, context.privacy)));
}

Result<HttpResponse> ListGpuInventory(const AgentRequest& request) {
  TRY(request.RequirePrivilegedCaller());
  return api::EncodedResponse(wire::Encode(request.context.sampler.ListAllGpus()));
}

Result<HttpResponse> ExitOnDemandAgent(const AgentRequest& request) {
  TRY(request.RequirePrivilegedCaller());
  if (request.context.node.source != SnapshotOrigin::kOnDemand) {
    return Fail(ErrorCode::kNotOnDemand, "only an on-demand agent exits on request");
  }
  request.context.exit_soon();
  return api::TextResponse("ok\n");
}

Result<HttpResponse> ListRoutes(const AgentRequest& request);
Result<HttpResponse> OpenApi(const AgentRequest& request);

struct AgentRoute {
  api::Route route;
  Result<HttpResponse> (*handler)(const AgentRequest&);
};

// clang-format off
constexpr auto kRoutes = std::to_array<AgentRoute>({
    {{"GET", "/metrics", "", "text/plain", "Returns the metrics for Prometheus."}, Metrics},
    {{"GET", "/v1/gpus", "gpu", "Gpus", "Returns the GPUs and their readings."}, Gpus},
    {{"GET", "/v1/metrics", "", "Catalogue", "Says what each metric means."}, MetricCatalogue},
    {{"GET", "/v1/topology", "gpu", "Topology", "Says how the GPUs are connected."}, Topology},
    {{"GET", "/v1/health", "gpu verbose", "NodeHealth", "Returns the GPUs' health."}, routes::NodeHealth},
    {{"GET", api::kEventsRoute, "gpu since until after limit", "Events",
      "Returns past events, oldest first."}, routes::Events},
    {{"GET", "/v1/events/stream", "gpu since after", "text/event-stream",
      "Streams events. The data of each is a StreamedEvent."}, routes::EventStream},
    {{"GET", api::kStatsRoute, "gpu since until", "Stats",
      "Summarises the GPUs' use over a period."}, routes::Stats},
    {{"GET", "/v1/history", "gpu since until resolution metric exact", "History",
      "Returns time series of past readings."}, routes::HistorySeries},
    {{"GET", api::kJobsRoute, "gpu id user account namespace run since until sort offset limit",
      "Jobs", "Summarises each job, by default newest first."}, routes::Jobs},
    {{"GET", api::kUsageRoute, "by since until month", "UsageReport",
      "Adds up the GPUs' use by owner, over whole UTC days."}, routes::UsageByOwner},
    {{"GET", api::kDiagRoute, "id gpu since until limit", "Diag",
      "Returns one diagnostic run's report, or lists the runs, oldest first."}, routes::Diag},
    {{"GET", api::kRepairsRoute, "", "Repairs", "Lists each GPU's latest repair."}, Repairs},
    {{"GET", api::kAuditRoute, api::kAuditParameters, "Audit",
      "Returns the audit log. It is served only on the Unix socket."}, routes::Audit},
    {{"POST", api::kCommandsRoute, api::kCommandParameters, "Receipt",
      "Changes GPUs. It is served only on the Unix socket."}, routes::RunCommand},
    {{"GET", "/healthz", "", "text/plain", "Succeeds whenever the agent is running."}, Alive},
    {{"GET", "/readyz", "", "text/plain", "Succeeds if at least one GPU has readings."}, Ready},
    {{"GET", "/", "", "text/html", "Returns the web page."}, Page},
    {{"GET", "/openapi.json", "", "OpenApi", "Returns this description."}, OpenApi},
    {{"GET", "/v1", "", "text/plain", "Lists the routes that accept GET."}, ListRoutes},
    {{"GET", api::kSnapshotRoute}, Snapshot},
    {{"GET", api::kFleetProcessesRoute}, SnapshotWithProcesses},
    {{"GET", wire::kFleetHistoryRoute, "gpu since until resolution metric exact"},
     routes::HistorySeries},
    {{"GET", "/internal/processes"}, routes::Processes},
    {{"GET", api::kGpuInventoryRoute}, ListGpuInventory},
    {{"POST", "/internal/blocks/renew", "key devices pid whole"}, routes::RenewBlock},
    {{"POST", "/internal/blocks/end", "key"}, routes::EndBlock},
    {{"POST", api::kSignalRoute, "pid signal"}, routes::RecordSignal},
    {{"POST", api::kExitRoute}, ExitOnDemandAgent},
    {{"POST", api::kFastSamplingRoute, "round"}, routes::SampleFaster},
    {{"POST", api::kStartJobRoute, "gpu kind id name alias uid user cluster account partition restart_count"},
     routes::StartJob},
    {{"POST", api::kStopJobRoute, "kind id user"}, routes::StopJob},
    {{"POST", api::kCordonRoute, "state reason taint has_jobs problem"}, routes::ReportCordon},
    {{"POST", api::kEnrolledRoute}, routes::ReloadEnrolment},
    {{"POST", api::kOperatorPauseRoute, "label"}, routes::PauseForGpuOperator},
    {{"POST", api::kOperatorResumeRoute}, routes::ResumeAfterGpuOperator},
});
// clang-format on

const api::Router& AgentRouter() {
  static const api::Router router(kRoutes);
  return router;
}

Result<HttpResponse> ListRoutes(const AgentRequest& request) {
  std::string text = fmt::format("gpuward {}{}\n\n", Version(),
                                 request.context.node.simulation.empty() ? "" : " (simulated)");
  for (const auto& [route, handler] : kRoutes) {
    if (!api::IsInternalPath(route.path) && handler != ListRoutes && route.method == "GET")
      text.append(route.path) += '\n';
  }
  return api::TextResponse(std::move(text));
}

Result<HttpResponse> OpenApi(const AgentRequest&) {
  return api::JsonResponse(api::OpenApiJson(
      "gpuward's agent",
      "The agent uses no tokens. What a caller may see and do depends on how the caller connects.",
      AgentRouter().Routes()));
}

}  // namespace

HttpResponse HandleRequest(const HttpRequest& request, const RouteContext& context) {
  if (HostIsForeign(request, context.config)) {
    return api::ProblemResponse(
        {ErrorCode::kForeignHost,
         "on loopback, the Host header must be localhost, a loopback address or this node's name"});
  }
  if (api::IsInternalPath(request.path) && !request.peer.uid && !request.peer.is_fleet_server)
    return api::UnknownRoute(request.path);
  return AgentRouter().Dispatch(request, [&](api::Router::Match match) {
    if (!match.parameters) return api::ProblemResponse(match.parameters.error());
    return api::ResponseOrProblem(kRoutes[match.row].handler(
        {request, context, *std::move(match.parameters), CallerAccess(request, context.privacy)}));
  });
}

}  // namespace gpuward::agent
