#include "api/arguments.h"

#include <algorithm>

#include "api/client.h"
#include "api/shapes.h"
#include "base/formats/json.h"
#include "base/text/strings.h"
#include "base/time/timestamp.h"

namespace gpuward::api {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// Whether the value is only stored and shown. It selects nothing, so it may be empty.
bool IsFreeText(std::string_view path, std::string_view name) {
  return name == "reason" ||
         (path == kStartJobRoute && (name == "name" || name == "alias" || name == "user"));
}

/// An empty value is most often a script's unset variable. It must not come to mean "true", "all"
/// or the default.
RouteResult<void> CheckNotEmpty(std::string_view name, std::string_view value) {
  if (value.find_first_not_of(" \t\n\v\f\r,") == std::string_view::npos) {
    return Refusal(
        400, "bad_parameter",
        fmt::format("{}: the value is empty; give one, or leave the parameter out", name));
  }
  const bool is_list = name != "id" && name != "job";  // A job's ID may have commas anywhere.
  const auto is_blank = [](std::string_view item) { return Trim(item).empty(); };
  if (is_list && std::ranges::any_of(Split(value, ','), is_blank)) {
    return Refusal(
        400, "bad_parameter",
        fmt::format("{}: {} has an empty item; remove the extra comma", name, Quoted(value)));
  }
  return {};
}

/// A null or an empty list becomes empty text.
Result<Pairs> FromJson(std::string_view body, std::string_view path) {
  const Yaml object = TRY(ParseJson(body, "the body"));
  Pairs pairs;
  for (const Yaml& member : object.children) {
    if (member.Items().empty()) pairs.emplace_back(member.key, "");
    for (const Yaml& item : member.Items()) {
      if (item.kind == Yaml::Kind::kList || item.kind == Yaml::Kind::kMap)
        return item.Reject("expected a text, a number, true, false or a list of them");
      pairs.emplace_back(member.key, IsFreeText(path, member.key) ? item.text : Trim(item.text));
    }
  }
  return pairs;
}

}  // namespace

std::unexpected<net::Response> Refusal(int status, std::string_view code, std::string_view detail) {
  return std::unexpected(Problem(status, code, detail));
}

RouteResult<Arguments> Arguments::Parse(const net::Request& request, std::string_view allowed) {
  Arguments arguments;
  if (allowed.empty() && request.method == "GET") return arguments;
  const std::string_view body = Trim(request.body);
  const bool json = body.starts_with('{');
  auto pairs = net::ParseQuery(json || body.empty() ? std::string(request.query)
                                                    : fmt::format("{}&{}", request.query, body));
  if (!pairs) return Refusal(400, "malformed_query", "the query has a bad % escape");
  if (json) {
    const Result<Pairs> more = FromJson(body, request.path);
    if (!more) return Refusal(400, "malformed_body", OneLine(more.error()));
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
    if (!IsFreeText(request.path, name)) TRY(CheckNotEmpty(name, value));
  }
  arguments.parameters_ = *std::move(pairs);
  return arguments;
}

RouteResult<bool> Arguments::Flag(std::string_view name) const {
  const std::string text = Lower(Text(name).value_or("false"));
  if (text == "true" || text == "1") return true;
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

RouteResult<std::optional<std::int64_t>> Arguments::Integer(std::string_view name,
                                                            std::int64_t least,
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

RouteResult<std::pair<WallTime, WallTime>> Arguments::Span(
    std::optional<std::chrono::seconds> usual) const {
  const WallTime now = std::chrono::system_clock::now();
  const auto time = [&](std::string_view name, WallTime otherwise) -> RouteResult<WallTime> {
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
