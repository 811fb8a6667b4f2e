// The HTTP router of the agent and of the server. Each program has its own table of routes, and
// checks for itself who may use them.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "api/request_parameters.h"
#include "model/fleet.h"
#include "net/http/message.h"

namespace gpuward::api {

/// Describes one method on one path, both for the router and for the OpenAPI description.
struct Route {
  /// Returns the name of the path's variable segment, or empty text if the path has none.
  std::string_view PathVariable() const;

  std::string_view method;
  std::string_view path;  ///< One segment may be a variable, as in "/v1/nodes/{node}/gpus".
  std::string_view parameters = {};  ///< The accepted names, separated by spaces.
  /// What a success returns: a schema of api/schemas.yaml, or a media type that is not JSON.
  std::string_view response = {};
  std::string_view summary = {};
  /// The lowest role that the caller's token must have. A route for the role `kJoin` accepts only
  /// that role. If this is empty, the route needs no token. The agent's routes leave it empty,
  /// because the agent uses no tokens and its handlers check the caller themselves.
  std::optional<Role> role = {};
};

/// Whether only gpuward's own programs use the path. The OpenAPI description omits such paths.
inline bool IsInternalPath(std::string_view path) { return path.starts_with("/internal/"); }

/// Returns the 404 response for a path that has no route.
net::HttpResponse UnknownRoute(std::string_view path);

/// Finds the route for each request. A router never changes, so any thread may use it. It must
/// outlive its responses, whose headers point into it.
class Router {
 public:
  struct Match {
    std::size_t row;              ///< The route's position in the table.
    std::string_view path_value;  ///< The text of the path's variable segment, if it has one.
    /// The request's parameters, or the error in them. The router does not send that error itself,
    /// so that a program can check access first.
    Result<RequestParameters> parameters;
  };

  /// Each row of `table` must have a member `route` of the type `Route`.
  explicit Router(const std::ranges::range auto& table) {
    for (const auto& row : table) Add(row.route);
  }

  /// Returns the response of `handle` for the matching route, or else a 404 or a 405 response.
  net::HttpResponse Dispatch(const net::HttpRequest& request,
                             const std::function<net::HttpResponse(Match)>& handle) const;

  std::span<const Route> Routes() const { return routes_; }

 private:
  void Add(const Route& route);

  std::vector<Route> routes_;
  std::map<std::string_view, std::string> allow_headers_;  ///< By the route's path.
};

}  // namespace gpuward::api
