#include "server/routes/table.h"

#include "api/page.h"
#include "base/log.h"
#include "base/text/strings.h"
#include "net/http/gzip.h"
#include "server/routes/handlers.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;
using enum Role;

constexpr auto kLongestCommand = 11min;

Answering Alive(const Call&) {
  co_return net::Response{.content_type = "text/plain; charset=utf-8",
                          .body = std::make_shared<std::string>("ok\n")};
}

Answering Page(const Call& call) { co_return api::ServerPage(call.gzip); }

Answering Meanings(const Call&) { co_return api::JsonResponse(api::CatalogueJson()); }

Answering Description(const Call&) {
  static const net::Response description = api::JsonResponse(OpenApiJson());
  co_return description;
}

constexpr auto kRoutes = std::to_array<Route>({
    {"GET", "/", {}, Page, "", "text/html", "The web page"},
    {"GET", "/v1/metrics", {}, Meanings, "", "Object", "What each metric means"},
    {"GET", "/healthz", {}, Alive, "", "text/plain", "Says that the server lives"},
    {"GET", "/openapi.json", {}, Description, "", "Object", "This description"},
    {"GET", "/metrics", kViewer, routes::Metrics, "", "text/plain",
     "The fleet's totals, for Prometheus"},
    {"GET", "/v1/targets", kViewer, routes::Targets, "", "Target[]",
     "The agents, for Prometheus's HTTP service discovery"},
    {"GET", "/v1/summary", kViewer, routes::Summary, "", "Summary", "The fleet's totals"},
    {"GET", "/v1/map", kViewer, routes::Map, "", "Map", "Every GPU's health and use, in brief"},
    {"GET", "/v1/nodes", kViewer, routes::Nodes, "node state health model free gpus", "Nodes",
     "The nodes, as they last reported"},
    {"GET", "/v1/nodes/{node}/gpus", kViewer, routes::Gpus, "gpu", "NodeDocument",
     "The node's /v1/gpus, without processes"},
    {"GET", "/v1/nodes/{node}/health", kViewer, routes::NodeHealth, "gpu", "NodeDocument",
     "The node's /v1/health"},
    {"GET", "/v1/nodes/{node}/topology", kViewer, routes::Topology, "gpu", "NodeDocument",
     "The node's /v1/topology"},
    {"GET", "/v1/nodes/{node}/events", kViewer, routes::Events, "gpu since until after limit",
     "NodeDocument", "The node's /v1/events"},
    {"POST", "/v1/nodes/{node}/commands", kOperator, routes::RunCommand, api::kCommandParameters,
     "Receipt", "Changes the node's GPUs"},
    {"GET", "/v1/audit", kOperator, routes::Audit, "node since until limit id", "Audit",
     "Who asked for what, and what became of it"},
    {"POST", "/v1/nodes/{node}/drain", kOperator, routes::Drain, "reason", "Nodes",
     "Marks the node as drained"},
    {"POST", "/v1/nodes/{node}/resume", kOperator, routes::Resume, "", "Nodes",
     "Takes that mark away"},
    {"POST", "/v1/declarations", kOperator, routes::Declare, "node gpus processors properties",
     "Nodes", "States how many GPUs nodes should have"},
    {"POST", "/v1/nodes/{node}/revoke", kAdmin, routes::Revoke, "", "Nodes", "Shuts the node out"},
    {"GET", "/v1/nodes/{node}", kViewer, routes::OneNode, "", "Nodes",
     "The node and its GPUs, as it last reported"},
    {"DELETE", "/v1/nodes/{node}", kAdmin, routes::Remove, "", "Nodes",
     "Shuts the node out, and forgets it"},
    {"GET", "/v1/tokens", kAdmin, routes::ListTokens, "", "Tokens",
     "The tokens, without their secrets"},
    {"POST", "/v1/tokens", kAdmin, routes::CreateToken, "role name expires hosts reusable",
     "Tokens", "Makes a token, and shows it this once"},
    {"DELETE", "/v1/tokens/{name}", kAdmin, routes::RevokeToken, "", "Tokens", "Revokes a token"},
    {"POST", "/v1/join", kJoin, routes::Join, "node public_key", "Enrolment", "Enrols a node"},
});

/// What stands for its variable part, if the path is the route's.
std::optional<std::string_view> Match(const Route& route, std::string_view path) {
  const std::size_t open = route.path.find('{');
  if (open == std::string_view::npos) return path == route.path ? std::optional("") : std::nullopt;
  if (!path.starts_with(route.path.substr(0, open))) return std::nullopt;
  const std::string_view name = path.substr(open, path.find('/', open) - open);
  if (name.empty() ||
      path.substr(open + name.size()) != route.path.substr(route.path.find('}') + 1))
    return std::nullopt;
  return name;
}

net::Response Unauthorised(std::string_view code, std::string_view detail) {
  net::Response response = api::Problem(401, code, detail);
  response.headers = "WWW-Authenticate: Bearer\r\n";
  return response;
}

/// No answer says anything of a request before its caller is known.
net::Coroutine Admit(const Route& route, std::shared_ptr<Call> admitted,
                     RouteResult<api::Arguments> arguments) {
  const std::shared_ptr<Call> call = std::move(admitted);
  const Services& services = call->services;
  const auto found = co_await services.database_worker.Run(
      [hash = call->hash](FleetStore& records) { return records.FindToken(hash); });
  const bool expired =
      found && *found && (*found)->expires && (*found)->expires < std::chrono::system_clock::now();
  if (found && (!*found || expired)) {
    services.login_throttle.Fail(call->address, call->hash, SinceBoot());
    LogWarning("{} token has come from {}", expired ? "an expired" : "a wrong", call->address);
    call->exchange->Reply(
        expired ? Unauthorised("token_expired", "the token has expired")
                : Unauthorised("bad_token", "the token is wrong, used up or revoked"));
    co_return;
  }
  Result<> current = found ? Result<>() : Failure(found.error());
  if (current) current = co_await services.registry_sync.CatchUp(services.database_worker);
  if (!current) {
    call->exchange->Reply(
        api::Problem(503, "database_unavailable",
                     found ? OneLine(current.error()) : "the database does not answer"));
    co_return;
  }
  services.login_throttle.Succeed(call->hash);
  call->token = **found;
  // That route refuses a viewer itself, so as to record it.
  const bool recorded =
      route.answer == routes::RunCommand && call->token.role == kViewer && arguments;
  if (!route.Admits(call->token.role) && !recorded) {
    call->exchange->Reply(
        api::Problem(403, Word(ErrorCode::kNotPermitted),
                     fmt::format("this takes the role {}, and the token {} has {}",
                                 Word(*route.role), call->token.name, Word(call->token.role))));
  } else if (!arguments) {
    call->exchange->Reply(arguments.error());
  } else {
    call->arguments = *std::move(arguments);
    route.answer(*call);
  }
}

net::Response Begin(const Route& route, std::string_view name, const net::Request& request,
                    const Services& services) {
  const auto call = std::make_shared<Call>(services);
  call->name = Lower(name.substr(0, 256));
  call->address = request.peer.address;
  call->encoded = request.accept == api::kRecordsType;
  call->gzip = net::TakesGzip(request.accept_encoding);
  if (route.role) {
    constexpr std::string_view kScheme = "bearer ";
    if (!Lower(request.authorization).starts_with(kScheme))
      return Unauthorised("no_token", "send a token as \"Authorization: Bearer TOKEN\"");
    call->hash = net::Sha256(Trim(request.authorization.substr(kScheme.size())));
    if (!services.login_throttle.Admits(call->address, call->hash, SinceBoot())) {
      net::Response response =
          api::Problem(429, "too_many_failures",
                       "too many wrong tokens have come from this address; wait a while");
      response.headers = "Retry-After: 6\r\n";
      return response;
    }
  }
  return {.later =
              [&route, call, arguments = api::Arguments::Parse(request, route.parameters)](
                  std::shared_ptr<net::Exchange> exchange) {
                call->exchange = std::move(exchange);
                route.role ? void(Admit(route, call, arguments)) : void(route.answer(*call));
              },
          .extra_time = route.answer == routes::RunCommand ? kLongestCommand : 0s};
}

}  // namespace

std::span<const Route> Routes() { return kRoutes; }

net::Response Answer(const net::Request& request, const Services& services) {
  std::vector<std::string_view> methods;
  for (const Route& route : kRoutes) {
    const std::optional<std::string_view> name = Match(route, request.path);
    if (name && route.method == request.method) return Begin(route, *name, request, services);
    if (name) methods.push_back(route.method);
  }
  if (!methods.empty())
    return api::Problem(405, "method_not_allowed", "use " + Join(methods, " or "));
  return api::Problem(404, "unknown_route",
                      "there is nothing at " + Quoted(request.path) + "; see /openapi.json");
}

}  // namespace gpuward::server
