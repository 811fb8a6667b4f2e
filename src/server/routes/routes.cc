#include "server/routes/routes.h"

#include "api/card_document.h"
#include "api/fleet_documents.h"
#include "api/node_diff_document.h"
#include "api/notification_documents.h"
#include "api/openapi.h"
#include "api/page.h"
#include "api/record_requests.h"
#include "api/repair_documents.h"
#include "api/router.h"
#include "api/search_documents.h"
#include "base/log.h"
#include "base/text/strings.h"
#include "net/http/gzip.h"
#include "server/routes/handlers.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;
using enum Role;

constexpr auto kMaxCommandTime = 11min;

AsyncResponse Alive(const ServerRequest&) { co_return api::TextResponse("ok\n"); }

AsyncResponse Page(const ServerRequest& request) { co_return api::ServerPage(request.gzip); }

AsyncResponse MetricCatalogue(const ServerRequest&) {
  co_return api::JsonResponse(api::CatalogueJson());
}

AsyncResponse OpenApi(const ServerRequest& request);

struct ServerRoute {
  api::Route route;
  AsyncResponse (*handler)(const ServerRequest&);
};

// clang-format off
constexpr auto kRoutes = std::to_array<ServerRoute>({
    {{"GET", "/", "", "text/html", "Returns the web page."}, Page},
    {{"GET", "/v1/metrics", "", "Catalogue", "Says what each metric means."}, MetricCatalogue},
    {{"GET", "/healthz", "", "text/plain", "Succeeds whenever the server is running."}, Alive},
    {{"GET", "/openapi.json", "", "OpenApi", "Returns this description."}, OpenApi},
    {{"GET", "/metrics", "", "text/plain",
      "Returns the fleet's totals for Prometheus.", kViewer}, routes::Metrics},
    {{"GET", "/v1/targets", "", "Targets",
      "Lists the agents for Prometheus's HTTP service discovery.", kViewer}, routes::Targets},
    {{"GET", "/v1/summary", "", "Summary", "Returns the fleet's totals.", kViewer},
     routes::Summary},
    {{"GET", "/v1/map", "", "Map",
      "Returns every GPU's health and use in a compact form.", kViewer}, routes::Map},
    {{"GET", api::kNodesRoute, "node state health model free gpus", "Nodes",
      "Returns the nodes as they last reported.", kViewer}, routes::Nodes},
    {{"GET", api::kDifferencesRoute, "node", "Differences",
      "Compares the nodes that have the same GPUs.", kViewer}, routes::Differences},
    {{"GET", "/v1/nodes/{node}/gpus", "gpu", "Gpus",
      "Asks the node for its GPUs, with holders but no processes.", kViewer}, routes::Gpus},
    {{"GET", "/v1/nodes/{node}/processes", "gpu", "Processes",
      "Asks the node for its processes, unless it keeps them private.", kViewer}, routes::Processes},
    {{"GET", "/v1/nodes/{node}/health", "gpu verbose", "NodeHealth",
      "Asks the node for its GPUs' health.", kViewer}, routes::NodeHealth},
    {{"GET", "/v1/nodes/{node}/topology", "gpu", "Topology",
      "Asks the node how its GPUs are connected.", kViewer}, routes::Topology},
    {{"GET", "/v1/nodes/{node}/events", "gpu since until after limit", "Events",
      "Returns the node's past events, even if it is down.", kViewer}, routes::Events},
    {{"GET", "/v1/nodes/{node}/stats", "gpu since until", "Stats",
      "Summarises the node's use over a period, even if it is down.", kViewer}, routes::Stats},
    {{"GET", "/v1/nodes/{node}/history", "gpu since until resolution metric exact", "History",
      "Asks the node for time series of past readings.", kViewer}, routes::History},
    {{"GET", api::kJobsRoute, "node id user account namespace run since until sort offset limit",
      "FleetJobs", "Lists the jobs with their totals over all nodes.", kViewer}, routes::Jobs},
    {{"GET", "/v1/jobs.csv", "node id user account namespace run since until sort offset limit",
      "text/csv", "Lists the jobs as `gpuward job list --csv` does.", kViewer}, routes::JobsAsCsv},
    {{"GET", api::kFleetJobRoute, "node id user run", "FleetJob",
      "Returns the newest job with this ID, and each of its GPUs.", kViewer}, routes::OneJob},
    {{"GET", api::kUsageRoute, "node by since until month", "UsageReport",
      "Adds up the GPUs' use by owner, over whole UTC days.", kViewer}, routes::UsageByOwner},
    {{"GET", "/v1/usage.csv", "node by since until month", "text/csv",
      "Adds up the GPUs' use as `gpuward usage --csv` does.", kViewer}, routes::UsageAsCsv},
    {{"GET", api::kCardRoute, "id node", "Card",
      "Returns one card's life across nodes.", kViewer}, routes::Card},
    {{"GET", "/v1/nodes/{node}/diag", "id gpu since until limit", "Diag",
      "Returns a diagnostic run, or the node's runs, even if it is down.", kViewer}, routes::Diag},
    {{"GET", api::kDiagSearchRoute, "node id gpu verdict since until before limit", "DiagPage",
      "Returns a page of the whole fleet's diagnostic runs.", kViewer}, routes::DiagPage},
    {{"GET", api::kRepairsRoute, "node", "Repairs",
      "Lists each GPU's latest repair, even if its node is down.", kViewer}, routes::Repairs},
    {{"GET", api::kBreakerRoute, "", "Breaker",
      "Returns the state of the breaker that limits repairs.", kViewer}, routes::Breaker},
    {{"POST", api::kBreakerResetRoute, "", "Breaker",
      "Lets repairs go on after the breaker has stopped them.", kOperator}, routes::ResetBreaker},
    {{"POST", "/v1/nodes/{node}/commands", api::kCommandParameters, "Receipt",
      "Changes the node's GPUs.", kOperator}, routes::RunCommand},
    {{"GET", api::kAuditRoute, "node since until limit id", "Audit",
      "Returns the fleet's audit log.", kOperator}, routes::Audit},
    {{"GET", api::kAuditSearchRoute,
      "node id gpu who action outcome since until ungrouped before limit", "AuditPage",
      "Returns a page of the audit log, with like entries grouped.", kOperator}, routes::AuditPage},
    {{"POST", "/v1/nodes/{node}/drain", "reason", "Nodes",
      "Drains the node, which tells its scheduler.", kOperator}, routes::Drain},
    {{"POST", "/v1/nodes/{node}/resume", "", "Nodes",
      "Ends an operator's drain of the node.", kOperator}, routes::Resume},
    {{"POST", api::kDeclareRoute, "node gpus processors properties", "Nodes",
      "Declares how many GPUs some nodes should have.", kOperator}, routes::Declare},
    {{"POST", "/v1/nodes/{node}/revoke", "", "Nodes",
      "Revokes the node's enrolment.", kAdmin}, routes::Revoke},
    {{"GET", "/v1/nodes/{node}", "", "Nodes",
      "Returns the node and its GPUs as it last reported.", kViewer}, routes::OneNode},
    {{"DELETE", "/v1/nodes/{node}", "", "Nodes",
      "Revokes the node's enrolment, and removes the node.", kAdmin}, routes::Remove},
    {{"GET", api::kTokensRoute, "", "Tokens",
      "Lists the tokens without their secrets.", kAdmin}, routes::ListTokens},
    {{"POST", api::kTokensRoute, "role name expires hosts reusable", "Tokens",
      "Creates a token. No other response shows its secret.", kAdmin}, routes::CreateToken},
    {{"DELETE", "/v1/tokens/{name}", "", "Tokens", "Revokes a token.", kAdmin},
     routes::RevokeToken},
    {{"GET", api::kNotificationTargetsRoute, "", "NotificationTargets",
      "Lists the targets of notifications without their URLs.", kAdmin},
     routes::ListNotificationTargets},
    {{"POST", api::kNotificationTargetsRoute, "name url format on node", "NotificationTargets",
      "Adds a target of notifications.", kAdmin}, routes::AddNotificationTarget},
    {{"POST", "/v1/notification-targets/{name}/test", "", "NotificationTargets",
      "Sends a test message to the target.", kAdmin}, routes::TestNotificationTarget},
    {{"DELETE", "/v1/notification-targets/{name}", "", "NotificationTargets",
      "Removes a target of notifications.", kAdmin}, routes::RemoveNotificationTarget},
    {{"POST", api::kJoinRoute, "node public_key", "Enrolment", "Enrols a node.", kJoin},
     routes::Join},
});
// clang-format on

const api::Router& ServerRouter() {
  static const api::Router router(kRoutes);
  return router;
}

AsyncResponse OpenApi(const ServerRequest&) {
  static const net::HttpResponse description = api::JsonResponse(
      api::OpenApiJson("gpuward's fleet server",
                       "The x-role of an operation is the lowest role whose token may use it.",
                       ServerRouter().Routes()));
  co_return description;
}

/// `token` is what the database holds for the secret that the caller sent.
Result<> CheckToken(const std::optional<Token>& token, Role needed) {
  const std::string hint =
      needed == kJoin ? "create a new one with `gpuward token create --role join`, and add "
                        "`--hosts LIST --reusable` if several nodes are to join with it"
                      : "ask an admin to create a new one with `gpuward token create`";
  if (!token) return Fail(ErrorCode::kBadToken, "the token is wrong, used up or revoked", hint);
  if (token->expires && token->expires < std::chrono::system_clock::now())
    return Fail(ErrorCode::kTokenExpired, "the token has expired", hint);
  return {};
}

Result<> CheckRole(const Token& token, Role needed) {
  if (needed == kJoin ? token.role == kJoin : token.role >= needed) return {};
  return Fail(ErrorCode::kNotPermitted,
              fmt::format("this request needs the role {}, but the token {} has the role {}",
                          EnumName(needed), token.name, EnumName(token.role)));
}

/// Checks the token and its role, and then runs the handler. An error in the parameters is sent
/// only after those checks, so that an unknown caller learns nothing.
net::Coroutine AuthenticateAndHandle(const ServerRoute& row, std::shared_ptr<ServerRequest> owner,
                                     Result<api::RequestParameters> parameters) {
  const std::shared_ptr<ServerRequest> request = std::move(owner);
  const RouteServices& services = request->services;
  const auto refuse = [&](const Error& error) {
    request->exchange->Reply(api::ProblemResponse(error));
  };
  const auto found = co_await services.database_worker.Run(
      [hash = request->token_hash](FleetStore& records) { return records.FindToken(hash); });
  // The caller is still unknown, so the database's own message is not shown.
  if (!found) co_return refuse({ErrorCode::kDatabaseUnavailable, "the database does not answer"});
  if (const Result<> valid = CheckToken(*found, *row.route.role); !valid) {
    services.login_throttle.RecordFailure(request->address, request->token_hash, SinceBoot());
    LogWarning("{} token has come from {}", *found ? "an expired" : "a wrong", request->address);
    co_return refuse(valid.error());
  }
  const Result<> synced = co_await services.registry_sync.CatchUp(services.database_worker);
  if (!synced) co_return refuse({ErrorCode::kDatabaseUnavailable, MessageWithHint(synced.error())});
  services.login_throttle.RecordSuccess(request->token_hash);
  request->token = **found;

  // RunCommand refuses a viewer itself, so that the attempt appears in the audit log.
  const bool handler_checks_role =
      row.handler == routes::RunCommand && request->token.role == kViewer && parameters;
  const Result<> permitted = CheckRole(request->token, *row.route.role);
  if (!permitted && !handler_checks_role) co_return refuse(permitted.error());
  if (!parameters) co_return refuse(parameters.error());
  request->parameters = *std::move(parameters);
  row.handler(*request);
}

/// Makes the checks that need no database, and returns the deferred response.
Result<net::HttpResponse> BeginRequest(api::Router::Match match, const net::HttpRequest& http,
                                       const RouteServices& services) {
  const ServerRoute& row = kRoutes[match.row];
  const auto request = std::make_shared<ServerRequest>(services);
  request->path_value = Lower(match.path_value.substr(0, 256));
  request->address = http.peer.address;
  request->encoded = http.accept == api::kRecordsType;
  request->gzip = net::AcceptsGzip(http.accept_encoding);
  if (row.route.role) {
    constexpr std::string_view kScheme = "bearer ";
    if (!Lower(http.authorization).starts_with(kScheme)) {
      return Fail(ErrorCode::kNoToken, "the request has no token",
                  "send one as \"Authorization: Bearer TOKEN\"");
    }
    request->token_hash = net::Sha256(Trim(http.authorization.substr(kScheme.size())));
    if (!services.login_throttle.Allows(request->address, request->token_hash, SinceBoot())) {
      return Fail(ErrorCode::kTooManyFailures, "too many wrong tokens have come from this address",
                  "wait a while");
    }
  }
  const auto start = [&row, request, parameters = std::move(match.parameters)](
                         std::shared_ptr<net::Responder> exchange) {
    request->exchange = std::move(exchange);
    if (row.route.role) {
      AuthenticateAndHandle(row, request, parameters);
    } else {
      row.handler(*request);
    }
  };
  const bool is_report = row.handler == routes::Jobs || row.handler == routes::UsageByOwner ||
                         row.handler == routes::JobsAsCsv || row.handler == routes::UsageAsCsv ||
                         row.handler == routes::Card || row.handler == routes::DiagPage;
  const std::chrono::seconds report_time = is_report ? api::kMaxReportTime : 0s;
  return net::HttpResponse{
      .deferred = start,
      .extra_time = row.handler == routes::RunCommand ? kMaxCommandTime : report_time};
}

}  // namespace

net::HttpResponse HandleRequest(const net::HttpRequest& request, const RouteServices& services) {
  return ServerRouter().Dispatch(request, [&](api::Router::Match match) {
    return api::ResponseOrProblem(BeginRequest(std::move(match), request, services));
  });
}

}  // namespace gpuward::server
