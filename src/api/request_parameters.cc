#include "api/request_parameters.h"

#include <algorithm>

#include "api/client.h"
#include "base/formats/json.h"
#include "base/time/timestamp.h"

namespace gpuward::api {
namespace {

using Pairs = std::vector<std::pair<std::string, std::string>>;

/// Whether the value is only stored and shown. Such a value selects nothing, so it may be empty.
bool IsFreeText(std::string_view path, std::string_view name) {
  return name == "reason" || (path == kStartJobRoute &&
                              (name == "name" || name == "alias" || name == "user" ||
                               name == "cluster" || name == "account" || name == "partition"));
}

/// An empty value is most often a script's unset variable. It must not come to mean "true", "all"
/// or the default.
Result<> CheckNotEmpty(std::string_view name, std::string_view value) {
  if (value.find_first_not_of(" \t\n\v\f\r,") == std::string_view::npos)
    return BadParameter(name, "the value is empty", "give a value, or leave the parameter out");
  // A job's ID and a URL may have commas anywhere.
  const bool is_list = name != "id" && name != "job" && name != "url";
  const auto is_blank = [](std::string_view item) { return Trim(item).empty(); };
  if (is_list && std::ranges::any_of(Split(value, ','), is_blank))
    return BadParameter(name, Quoted(value) + " has an empty item", "remove the extra comma");
  return {};
}

Result<> CheckKnown(std::string_view name, std::string_view allowed) {
  const auto names = Split(allowed, ' ');
  if (!allowed.empty() && std::ranges::count(names, name) > 0) return {};
  const std::string known = allowed.empty() ? "the route accepts no parameters"
                                            : fmt::format("only {} {} known", Join(names, ", "),
                                                          names.size() == 1 ? "is" : "are");
  return Fail(ErrorCode::kUnknownParameter,
              fmt::format("{} is not a parameter of this route: {}", Quoted(name), known));
}

/// A null or an empty list becomes empty text.
Result<Pairs> ParseJsonBody(std::string_view body, std::string_view path) {
  const DocumentValue object = TRY(ParseJson(body, "the body"));
  Pairs pairs;
  for (const DocumentValue& member : object.children) {
    if (member.Items().empty()) pairs.emplace_back(member.key, "");
    for (const DocumentValue& item : member.Items()) {
      if (item.kind == DocumentValue::Kind::kList || item.kind == DocumentValue::Kind::kMap)
        return item.Reject("the value must be a string, a number, true, false or a list of those");
      pairs.emplace_back(member.key, IsFreeText(path, member.key) ? item.text : Trim(item.text));
    }
  }
  return pairs;
}

}  // namespace

Failure BadParameter(std::string_view name, std::string_view problem, std::string hint) {
  return BadInput(fmt::format("{}: {}", name, problem), std::move(hint));
}

Result<RequestParameters> RequestParameters::Parse(const net::HttpRequest& request,
                                                   std::string_view allowed) {
  RequestParameters parameters;
  if (allowed.empty() && request.method == "GET") return parameters;
  const std::string_view body = Trim(request.body);
  const bool json = body.starts_with('{');
  auto pairs = net::ParseQuery(json || body.empty() ? std::string(request.query)
                                                    : fmt::format("{}&{}", request.query, body));
  if (!pairs) return Fail(ErrorCode::kMalformedQuery, "the query has a malformed % escape");
  if (json) {
    const Result<Pairs> more = ParseJsonBody(body, request.path);
    if (!more) return Fail(ErrorCode::kMalformedBody, MessageWithHint(more.error()));
    pairs->insert(pairs->end(), more->begin(), more->end());
  }
  for (const auto& [name, value] : *pairs) {
    TRY(CheckKnown(name, allowed));
    if (!IsFreeText(request.path, name)) TRY(CheckNotEmpty(name, value));
  }
  parameters.values_ = *std::move(pairs);
  return parameters;
}

std::optional<std::string> RequestParameters::Text(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const auto& [given, value] : values_) {
    if (given == name) values.emplace_back(value);
  }
  return values.empty() ? std::nullopt : std::optional(Join(values, ","));
}

Result<std::string> RequestParameters::BoundedText(std::string_view name,
                                                   std::size_t max_bytes) const {
  std::string text = Text(name).value_or("");
  if (text.size() <= max_bytes) return text;
  return BadParameter(name, fmt::format("the value is over the limit of {} bytes", max_bytes));
}

Result<std::optional<std::int64_t>> RequestParameters::Integer(std::string_view name,
                                                               std::int64_t min,
                                                               std::int64_t max) const {
  const std::optional<std::string> text = Text(name);
  const auto number = text ? ParseInteger(*text) : std::nullopt;
  if (!text || (number && *number >= min && *number <= max)) return number;
  return BadParameter(name,
                      fmt::format("{} is not a number from {} to {}", Quoted(*text), min, max));
}

Result<bool> RequestParameters::Flag(std::string_view name) const {
  const std::string text = Lower(Text(name).value_or("false"));
  if (text == "true" || text == "1") return true;
  if (text == "false" || text == "0") return false;
  return BadParameter(name, Quoted(text) + " is not true or false");
}

Result<std::pair<WallTime, WallTime>> RequestParameters::Period(
    std::optional<std::chrono::seconds> default_length) const {
  const WallTime now = std::chrono::system_clock::now();
  const auto time = [&](std::string_view name, WallTime otherwise) -> Result<WallTime> {
    const std::optional<std::string> text = Text(name);
    const Result<WallTime> parsed = text ? ParseTimestamp(*text, now) : otherwise;
    if (parsed) return *parsed;
    return Fail(ErrorCode::kBadTime, fmt::format("{}: {}", name, MessageWithHint(parsed.error())));
  };
  // An unlimited period reaches into the future, so that it includes records that were written
  // while the system clock was set ahead.
  const WallTime until = TRY(time("until", default_length ? now : WallTime::max()));
  const WallTime since = TRY(
      time("since", default_length ? std::max(until - *default_length, WallTime()) : WallTime()));
  if (since < until) return std::pair(since, until);
  return Fail(ErrorCode::kBadTime, fmt::format("the start, {}, is not before the end, {}",
                                               FormatTime(since), FormatTime(until)));
}

Result<std::vector<Selector>> RequestParameters::Selectors(std::span<const Gpu> gpus) const {
  const std::optional<std::string> text = Text("gpu");
  const auto selectors = ParseSelectors(text.value_or("all"));
  if (!selectors) return Fail(ErrorCode::kBadSelector, selectors.error().message);
  const auto matched = CheckEachMatches(*selectors, gpus);
  if (text && !matched) return Fail(ErrorCode::kUnknownGpu, matched.error().message);
  return *selectors;
}

}  // namespace gpuward::api
