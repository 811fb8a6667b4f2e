#include "api/record_requests.h"

#include "base/time/timestamp.h"

namespace gpuward::api {
namespace {

using std::chrono::year_month_day;

year_month_day DateOf(Day day) { return std::chrono::sys_days(std::chrono::days(day)); }

Day FirstDayOf(std::chrono::year_month month) { return DayOf(std::chrono::sys_days(month / 1)); }

std::chrono::year_month MonthOf(Day day) { return DateOf(day).year() / DateOf(day).month(); }

Result<> ReadMonth(const std::string& text, WallTime now, UsageQuery& query) {
  const Result<WallTime> start = ParseTimestamp(std::string(Trim(text)) + "-01 00:00Z", now);
  if (!start || Split(text, '-').size() != 2)
    return Fail(ErrorCode::kBadTime, "month: " + Quoted(text) + " is not a month",
                "write it like 2026-12");
  query.first_day = DayOf(*start);
  query.end_day = FirstDayOf(MonthOf(query.first_day) + std::chrono::months(1));
  return {};
}

Result<> ReadPeriod(const RequestParameters& parameters, WallTime now, UsageQuery& query) {
  const auto time = [&](std::string_view name, WallTime otherwise) -> Result<WallTime> {
    const std::optional<std::string> text = parameters.Text(name);
    const Result<WallTime> parsed = text ? ParseUsageTime(*text, now) : otherwise;
    if (parsed) return *parsed;
    return Fail(ErrorCode::kBadTime, fmt::format("{}: {}", name, MessageWithHint(parsed.error())));
  };
  const WallTime until = TRY(time("until", now));
  const Day last_day = DayOf(until - WallTime::duration(1));
  const WallTime since =
      TRY(time("since", StartOf(FirstDayOf(MonthOf(std::max<Day>(last_day, 0))))));
  if (since >= until) {
    return Fail(ErrorCode::kBadTime, fmt::format("the start, {}, is not before the end, {}",
                                                 FormatTime(since), FormatTime(until)));
  }
  query.first_day = std::max<Day>(DayOf(since), 0);
  query.end_day = std::max<Day>(last_day + 1, 1);
  return {};
}

}  // namespace

Result<JobQuery> JobQueryOf(const RequestParameters& parameters) {
  const auto [from, to] = TRY(parameters.Period(std::nullopt));
  const auto count = [&](std::string_view name, std::int64_t min, std::int64_t max,
                         std::int64_t otherwise) -> Result<std::size_t> {
    return TRY(parameters.Integer(name, min, max)).value_or(otherwise);
  };
  return JobQuery{
      .id = parameters.Text("id"),
      .run = TRY(parameters.Integer("run", 1, INT32_MAX)),
      .user = parameters.Text("user"),
      .account = parameters.Text("account"),
      .pod_namespace = parameters.Text("namespace"),
      .from = from,
      .to = to,
      .order = TRY(ParseChoice<JobOrder>("sort", parameters.Text("sort").value_or("start"))),
      .offset = TRY(count("offset", 0, kMaxJobOffset, 0)),
      .limit = TRY(count("limit", 1, kMaxJobsInAnswer, 100))};
}

Result<UsageQuery> UsageQueryOf(const RequestParameters& parameters, WallTime now) {
  UsageQuery query;
  const std::string keys = Lower(parameters.Text("by").value_or("user"));
  for (const std::string_view word : Split(keys, ',')) {
    const UsageKey key = TRY(ParseChoice<UsageKey>("by", Trim(word)));
    if (query.Has(key)) return BadParameter("by", Quoted(Trim(word)) + " is given twice");
    query.by.push_back(key);
  }
  const std::optional<std::string> month = parameters.Text("month");
  if (month && (parameters.Text("since") || parameters.Text("until")))
    return BadParameter("month", "a month is a whole period, so it excludes since and until");
  TRY(month ? ReadMonth(*month, now, query) : ReadPeriod(parameters, now, query));
  return query;
}

Result<WallTime> ParseUsageTime(std::string_view text, WallTime now) {
  const std::string word = Lower(Trim(text));
  if (word == "today") return StartOf(DayOf(now));
  if (word == "yesterday") return StartOf(DayOf(now) - 1);
  if (Result<WallTime> midnight = ParseTimestamp(word + " 00:00Z", now);
      midnight && !word.contains(':'))
    return midnight;
  return ParseTimestamp(text, now);
}

}  // namespace gpuward::api
