#include "api/arguments.h"

#include <algorithm>

#include "api/shapes.h"
#include "base/moment.h"
#include "base/text.h"
#include "base/yaml.h"

namespace gpuward::api {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// The number in the `\uXXXX` that starts the text, or 0.
std::uint64_t EscapedUnit(std::string_view text) {
  if (!text.starts_with("\\u") || text.size() < 6) return 0;
  return ParseUnsigned(text.substr(2, 4), 16).value_or(0);
}

/// JSON may spell a character beyond U+FFFF as two escapes, which YAML does not take.
std::string WithSurrogatesJoined(std::string_view json) {
  std::string joined;
  while (!json.empty()) {
    const std::uint64_t high = EscapedUnit(json);
    const std::uint64_t low = high >> 10 == 0x36 ? EscapedUnit(json.substr(6)) : 0;
    if (low >> 10 == 0x37) {
      joined += fmt::format("\\U{:08x}", 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF)));
      json.remove_prefix(12);
    } else {
      const std::string_view piece = json.substr(0, json.starts_with('\\') ? 2 : 1);
      joined += piece;
      json.remove_prefix(piece.size());
    }
  }
  return joined;
}

Result<Pairs> FromJson(std::string_view body) {
  const Yaml object = TRY(ParseYaml(WithSurrogatesJoined(body), "the body"));
  Pairs pairs;
  for (const Yaml& member : object.children) {
    for (const Yaml& item : member.Items()) pairs.emplace_back(member.key, TRY(item.Text()));
  }
  return pairs;
}

}  // namespace

std::unexpected<net::Response> Refusal(int status, std::string_view code, std::string_view detail) {
  return std::unexpected(Problem(status, code, detail));
}

Outcome<Arguments> Arguments::Parse(const net::Request& request, std::string_view allowed) {
  Arguments arguments;
  if (allowed.empty() && request.method == "GET") return arguments;
  const std::string_view body = Trim(request.body);
  const bool json = body.starts_with('{');
  auto pairs = net::ParseQuery(json || body.empty() ? std::string(request.query)
                                                    : fmt::format("{}&{}", request.query, body));
  if (!pairs) return Refusal(400, "malformed_query", "the query has a bad % escape");
  if (json) {
    const Result<Pairs> more = FromJson(body);
    if (!more)
      return Refusal(400, "malformed_body",
                     "the body is not a JSON object of texts, numbers and lists of them");
    pairs->insert(pairs->end(), more->begin(), more->end());
  }
  const auto names = Split(allowed, ' ');
  for (const auto& [name, value] : *pairs) {
    if (allowed.empty())
      return Refusal(400, "unknown_parameter", Quoted(name) + ": this takes no parameter");
    if (std::ranges::count(names, name) == 0) {
      return Refusal(400, "unknown_parameter",
                     fmt::format("{}: only {} {} known", Quoted(name), Join(names, ", "),
                                 names.size() == 1 ? "is" : "are"));
    }
  }
  arguments.parameters_ = *std::move(pairs);
  return arguments;
}

Outcome<bool> Arguments::Flag(std::string_view name) const {
  const std::string text = Lower(Text(name).value_or("false"));
  if (text == "true" || text == "1" || text.empty()) return true;
  if (text == "false" || text == "0") return false;
  return Refusal(400, "bad_parameter",
                 fmt::format("{}: {} is not true or false", name, Quoted(text)));
}

std::optional<std::string> Arguments::Text(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const auto& [given, value] : parameters_) {
    if (given == name) values.emplace_back(value);
  }
  return values.empty() ? std::nullopt : std::optional(Join(values, ","));
}

Outcome<std::optional<std::int64_t>> Arguments::Integer(std::string_view name, std::int64_t least,
                                                        std::int64_t most) const {
  const std::optional<std::string> text = Text(name);
  const auto number = text ? ParseInteger(*text) : std::nullopt;
  if (text && (!number || *number < least || *number > most)) {
    return Refusal(
        400, "bad_parameter",
        fmt::format("{}: {} is not a number from {} to {}", name, Quoted(*text), least, most));
  }
  return number;
}

Outcome<std::pair<WallTime, WallTime>> Arguments::Span(
    std::optional<std::chrono::seconds> usual) const {
  const WallTime now = std::chrono::system_clock::now();
  const auto time = [&](std::string_view name, WallTime otherwise) -> Outcome<WallTime> {
    const std::optional<std::string> text = Text(name);
    const Result<WallTime> parsed = text ? ParseMoment(*text, now) : otherwise;
    if (!parsed)
      return Refusal(400, "bad_time", fmt::format("{}: {}", name, OneLine(parsed.error())));
    return *parsed;
  };
  // Without a usual span there is no end either, which finds what a clock that was ahead has left.
  const WallTime until = TRY(time("until", usual ? now : WallTime::max()));
  const WallTime since =
      TRY(time("since", usual ? std::max(until - *usual, WallTime()) : WallTime()));
  if (since >= until) {
    return Refusal(400, "bad_time",
                   fmt::format("the start, {}, is not before the end, {}", FormatTime(since),
                               FormatTime(until)));
  }
  return std::pair(since, until);
}

}  // namespace gpuward::api
