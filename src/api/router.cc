#include "api/router.h"

#include "api/response.h"

namespace gpuward::api {
namespace {

/// If `path` fits `pattern`, returns the text of its variable segment, or empty text if it has
/// none.
std::optional<std::string_view> MatchPath(std::string_view pattern, std::string_view path) {
  const std::size_t open = pattern.find('{');
  if (open == std::string_view::npos) return path == pattern ? std::optional("") : std::nullopt;
  if (!path.starts_with(pattern.substr(0, open))) return std::nullopt;
  const std::string_view value = path.substr(open, path.find('/', open) - open);
  if (value.empty() || path.substr(open + value.size()) != pattern.substr(pattern.find('}') + 1))
    return std::nullopt;
  return value;
}

}  // namespace

std::string_view Route::PathVariable() const {
  const std::size_t open = path.find('{');
  return open == std::string_view::npos ? "" : path.substr(open + 1, path.find('}') - open - 1);
}

net::HttpResponse UnknownRoute(std::string_view path) {
  return ProblemResponse({ErrorCode::kUnknownRoute, "there is nothing at " + Quoted(path),
                          "/openapi.json lists the routes"});
}

void Router::Add(const Route& route) {
  routes_.push_back(route);
  std::vector<std::string_view> methods;
  for (const Route& other : routes_) {
    if (other.path == route.path)
      methods.push_back(other.method == "GET" ? "GET, HEAD" : other.method);
  }
  allow_headers_[route.path] = fmt::format("Allow: {}\r\n", Join(methods, ", "));
}

net::HttpResponse Router::Dispatch(const net::HttpRequest& request,
                                   const std::function<net::HttpResponse(Match)>& handle) const {
  std::vector<std::string_view> methods;
  std::string_view pattern;
  for (std::size_t row = 0; row < routes_.size(); ++row) {
    const Route& route = routes_[row];
    const std::optional<std::string_view> value = MatchPath(route.path, request.path);
    if (!value) continue;
    if (route.method == request.method)
      return handle({row, *value, RequestParameters::Parse(request, route.parameters)});
    methods.push_back(route.method);
    pattern = route.path;
  }
  if (methods.empty()) return UnknownRoute(request.path);
  net::HttpResponse response =
      ProblemResponse({ErrorCode::kMethodNotAllowed, "this route does not accept that method",
                       "use " + Join(methods, " or ")});
  response.headers = allow_headers_.at(pattern);
  return response;
}

}  // namespace gpuward::api
