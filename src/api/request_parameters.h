// Reads the parameters of a request that a program has received, and checks their values.
#pragma once

#include <chrono>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "model/selector.h"
#include "net/http/message.h"

namespace gpuward::api {

/// The names and values that a request carries. It owns its text, so it can outlive the request
/// and be used on any thread. Each accessor's error is ready to be sent to the client.
class RequestParameters {
 public:
  /// Reads the query, and a body that is a form or a flat JSON object. `allowed` lists the names
  /// that the route accepts, separated by spaces. A GET that accepts no names ignores its query.
  /// An empty value or an empty item in a list is an error, except in free text such as a reason.
  static Result<RequestParameters> Parse(const net::HttpRequest& request, std::string_view allowed);

  /// If the parameter is repeated, its values are joined with commas.
  std::optional<std::string> Text(std::string_view name) const;
  /// Returns empty text if the parameter is absent.
  Result<std::string> BoundedText(std::string_view name, std::size_t max_bytes) const;
  Result<std::optional<std::int64_t>> Integer(std::string_view name, std::int64_t min,
                                              std::int64_t max) const;
  /// Returns false if the parameter is absent.
  Result<bool> Flag(std::string_view name) const;

  /// Returns `since` and `until`. By default the period ends now and lasts `default_length`.
  /// Without a `default_length`, the period is by default unlimited in both directions.
  Result<std::pair<WallTime, WallTime>> Period(
      std::optional<std::chrono::seconds> default_length) const;

  /// Returns the selectors in `gpu`, each of which must match one of `gpus` or a partition of one.
  /// Returns the selector `all` if the parameter is absent.
  Result<std::vector<Selector>> Selectors(std::span<const Gpu> gpus) const;

 private:
  std::vector<std::pair<std::string, std::string>> values_;
};

/// Returns the error "NAME: PROBLEM", with the code `kBadParameter`.
Failure BadParameter(std::string_view name, std::string_view problem, std::string hint = {});

/// Returns the enumerator that `word`, the value of the parameter `name`, spells.
template <typename Enum>
Result<Enum> ParseChoice(std::string_view name, std::string_view word) {
  if (const auto value = ParseEnum<Enum>(word)) return *value;
  return BadParameter(name, Quoted(word) + " is not one of " + Join(kEnumNames<Enum>, ", "));
}

}  // namespace gpuward::api
