// Every route, with who may use it. Both the dispatcher and the OpenAPI description go by this.
#pragma once

#include <span>

#include "server/routes/call.h"

namespace gpuward::server {

struct Route {
  bool Admits(Role held) const { return role == Role::kJoin ? held == Role::kJoin : held >= *role; }

  std::string_view method;
  std::string_view path;     ///< One of its parts may be {node} or {name}.
  std::optional<Role> role;  ///< The least. None if it needs no token.
  Answering (*answer)(const Call&);
  std::string_view parameters;
  std::string_view gives;  ///< A schema of the description's, or a media type.
  std::string_view summary;
};

std::span<const Route> Routes();

std::string OpenApiJson();

net::Response Answer(const net::Request& request, const Services& services);

}  // namespace gpuward::server
