#include "base/time/timestamp.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <optional>

#include "base/text/strings.h"

namespace gpuward {
namespace {

using namespace std::chrono;

constexpr std::string_view kDigits = "0123456789";
constexpr double kMinTenDigitNumber = 1e9;
constexpr int kLastYear = 2200;  // Nanoseconds since 1970 run out in 2262.
constexpr double kLastSecond = (kLastYear - 1970) * 365 * 86400.0;

bool Skip(std::string_view& text, std::string_view any_of) {
  const bool found = !text.empty() && any_of.contains(text.front());
  text.remove_prefix(found ? 1 : 0);
  return found;
}

/// Removes up to `max_digits` leading digits and returns their value, or -1 if there are fewer than
/// `min_digits`.
int TakeDigits(std::string_view& text, std::size_t min_digits, std::size_t max_digits) {
  const std::size_t count = std::min({text.find_first_not_of(kDigits), text.size(), max_digits});
  if (count < min_digits) return -1;
  const auto number = static_cast<int>(ParseInteger(text.substr(0, count)).value_or(-1));
  text.remove_prefix(count);
  return number;
}

std::tm LocalParts(WallTime time) {
  const std::time_t whole = system_clock::to_time_t(time);
  std::tm parts{};
  localtime_r(&whole, &parts);
  return parts;
}

year_month_day LocalDate(WallTime time) {
  const std::tm parts = LocalParts(time);
  return year(parts.tm_year + 1900) / (parts.tm_mon + 1) / parts.tm_mday;
}

std::optional<year_month_day> TakeDate(std::string_view& text, WallTime now) {
  for (const auto& [word, back] :
       {std::pair<std::string_view, int>("today", 0), {"yesterday", 1}}) {
    if (!text.starts_with(word)) continue;
    text.remove_prefix(word.size());
    return sys_days(LocalDate(now)) - days(back);
  }
  if (text.find(':') <= 2) return LocalDate(now);
  const int year_number = TakeDigits(text, 4, 4);
  const std::size_t min_digits = Skip(text, "-/") ? 1 : 2;
  const int month_number = TakeDigits(text, min_digits, 2);
  Skip(text, "-/");
  const int day_number = TakeDigits(text, min_digits, 2);
  const year_month_day date = year(year_number) / month_number / day_number;
  return date.ok() && year_number >= 1970 && year_number < kLastYear ? std::optional(date)
                                                                     : std::nullopt;
}

std::optional<nanoseconds> TakeTimeOfDay(std::string_view& text) {
  Skip(text, "t _");
  if (text.empty()) return 0s;
  const int hour = TakeDigits(text, 1, 2);
  Skip(text, ":");
  const int minute = TakeDigits(text, 2, 2);
  Skip(text, ":");
  std::string digits(text.substr(0, text.find_first_not_of("0123456789.,")));
  text.remove_prefix(digits.size());
  std::ranges::replace(digits, ',', '.');
  const double second = digits.empty() ? 0 : ParseNumber(digits).value_or(-1);
  if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || second < 0 || second >= 61) {
    return std::nullopt;
  }
  return hours(hour) + minutes(minute) + round<nanoseconds>(duration<double>(second));
}

std::optional<minutes> ParseZone(std::string_view text) {
  text = Trim(text);
  if (text == "z" || text == "utc" || text == "gmt") return 0min;
  // In a query that was not escaped, the + has become a space.
  const int sign = text.starts_with('-') ? -1 : 1;
  Skip(text, "+-");
  const int hour = TakeDigits(text, 2, 2);
  Skip(text, ":");
  const int minute = text.empty() ? 0 : TakeDigits(text, 2, 2);
  if (!text.empty() || hour < 0 || hour > 14 || minute < 0 || minute > 59) return std::nullopt;
  return sign * (hours(hour) + minutes(minute));
}

std::optional<WallTime> ParseCalendar(std::string_view text, WallTime now) {
  const auto date = TakeDate(text, now);
  const auto time = date ? TakeTimeOfDay(text) : std::nullopt;
  if (!time) return std::nullopt;
  if (!text.empty()) {
    return ParseZone(text).transform([&](minutes zone) { return sys_days(*date) + *time - zone; });
  }
  const hh_mm_ss clock(*time);
  std::tm parts{};
  parts.tm_year = static_cast<int>(date->year()) - 1900;
  parts.tm_mon = static_cast<int>(static_cast<unsigned>(date->month())) - 1;
  parts.tm_mday = static_cast<int>(static_cast<unsigned>(date->day()));
  parts.tm_hour = static_cast<int>(clock.hours().count());
  parts.tm_min = static_cast<int>(clock.minutes().count());
  parts.tm_sec = static_cast<int>(clock.seconds().count());
  parts.tm_isdst = -1;
  return system_clock::from_time_t(std::mktime(&parts)) + clock.subseconds();
}

}  // namespace

Result<WallTime> ParseTimestamp(std::string_view text, WallTime now) {
  const std::string lower = Lower(Trim(text));
  std::string_view rest = lower;
  if (rest == "now") return now;
  const bool marked = Skip(rest, "@");
  const double number = ParseNumber(rest).value_or(-1);
  if (number >= (marked ? 0 : kMinTenDigitNumber) && number < kLastSecond) {
    return WallTime(round<milliseconds>(duration<double>(number)));
  }
  if (const auto time = ParseCalendar(lower, now)) return *time;

  if (rest.starts_with("now-")) rest.remove_prefix(3);
  Skip(rest, "-");
  if (rest.ends_with("ago")) rest.remove_suffix(3);
  if (const auto ago = ParseDuration(rest); ago && !marked) return std::max(now - *ago, WallTime());
  return BadInput(Quoted(text) + " is not a time",
                  "write it like 90s, 1h30m, \"2 hours\", 2026-12-25 or 2026-12-25T14:30");
}

std::string FormatLocalTime(WallTime time) {
  const std::tm parts = LocalParts(time);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M:%S", &parts);
  return text.data();
}

}  // namespace gpuward
