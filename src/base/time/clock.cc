#include "base/time/clock.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <ctime>
#include <thread>

#include "base/system/file.h"
#include "base/text/strings.h"

namespace gpuward {
namespace {

struct Unit {
  double seconds;
  std::string_view names;
};

constexpr std::array<Unit, 7> kUnits{{
    {1e-6, "us microsecond microseconds"},
    {1e-3, "ms msec millisecond milliseconds"},
    {1, "s sec secs second seconds"},
    {60, "m min mins minute minutes"},
    {3600, "h hr hrs hour hours"},
    {86400, "d day days"},
    {604800, "w week weeks"},
}};

constexpr int kMaxYears = 100;

std::optional<double> SecondsIn(std::string_view name) {
  for (const Unit& unit : kUnits) {
    const auto names = Split(unit.names, ' ');
    if (std::ranges::find(names, name) != names.end()) return unit.seconds;
  }
  return std::nullopt;
}

std::optional<double> SumOfParts(std::string_view text) {
  constexpr std::string_view kNumeric = "0123456789.";
  const auto take = [&](std::size_t end) {
    const std::string_view taken = text.substr(0, end);
    text.remove_prefix(taken.size());
    return Trim(taken);
  };
  double seconds = 0;
  do {
    const auto count = ParseNumber(take(text.find_first_not_of(kNumeric)));
    std::string_view name = take(text.find_first_of(kNumeric));
    for (const std::string_view separator : {" and", ","}) {
      if (!text.empty() && name.ends_with(separator)) name.remove_suffix(separator.size());
    }
    const auto unit = SecondsIn(name);
    if (!count || !unit) return std::nullopt;
    seconds += *count * *unit;
  } while (!text.empty());
  return seconds;
}

}  // namespace

std::chrono::nanoseconds SinceBoot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

const std::string& BootId() {
  static const std::string id(Trim(ReadFile("/proc/sys/kernel/random/boot_id", 64).value_or("")));
  return id;
}

Result<std::chrono::nanoseconds> ParseDuration(std::string_view text) {
  std::optional<double> seconds = ParseNumber(text);
  if (!seconds) seconds = SumOfParts(Lower(Trim(text)));
  if (!seconds || *seconds < 0)
    return BadInput(Quoted(text) + " is not a duration", "write it like 500ms, 2s or 1m30s");
  if (*seconds > kMaxYears * 365 * 86400.0)
    return BadInput(fmt::format("{} is longer than {} years", Quoted(text), kMaxYears));
  return std::chrono::nanoseconds(std::llround(*seconds * 1e9));
}

bool PollFor(std::chrono::nanoseconds timeout, const std::function<bool()>& done) {
  using namespace std::chrono_literals;
  const auto start = std::chrono::steady_clock::now();
  while (!done()) {
    const std::chrono::nanoseconds waited = std::chrono::steady_clock::now() - start;
    if (waited > timeout) return false;
    std::this_thread::sleep_for(std::clamp<std::chrono::nanoseconds>(waited / 8, 1ms, 20ms));
  }
  return true;
}

std::string FormatTime(WallTime time) {
  using std::chrono::floor;
  const auto day = floor<std::chrono::days>(time);
  const std::chrono::year_month_day date(day);
  const std::chrono::hh_mm_ss clock(floor<std::chrono::milliseconds>(time - day));
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:03}Z", static_cast<int>(date.year()),
                     static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()),
                     clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     clock.subseconds().count());
}

}  // namespace gpuward
