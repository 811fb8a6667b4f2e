// A request's parameters, each checked as it is taken.
#pragma once

#include <chrono>
#include <expected>
#include <optional>
#include <string>
#include <vector>

#include "base/time/clock.h"
#include "net/http/message.h"

namespace gpuward::api {

/// The error is the response that refuses the request.
template <typename T = net::Response>
using RouteResult = std::expected<T, net::Response>;

std::unexpected<net::Response> Refusal(int status, std::string_view code, std::string_view detail);

class Arguments {
 public:
  /// From the query, and from a body that is a form or a flat JSON object. `allowed` has their
  /// names, with spaces between. If it is empty, a GET's are ignored. Refuses an empty value
  /// and a list with an empty item, except in free text such as a reason.
  static RouteResult<Arguments> Parse(const net::Request& request, std::string_view allowed);

  /// Those given more than once are joined with commas.
  std::optional<std::string> Text(std::string_view name) const;
  RouteResult<std::optional<std::int64_t>> Integer(std::string_view name, std::int64_t least,
                                                   std::int64_t most) const;
  /// False where it is left out.
  RouteResult<bool> Flag(std::string_view name) const;

  /// `since` and `until`. Where they are left out, `usual` ago and the present.
  RouteResult<std::pair<WallTime, WallTime>> Span(std::optional<std::chrono::seconds> usual) const;

 private:
  std::vector<std::pair<std::string, std::string>> parameters_;
};

}  // namespace gpuward::api
