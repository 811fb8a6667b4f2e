// Parses and formats points in time in the forms that people use.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/time/clock.h"

namespace gpuward {

/// Accepts these forms, and uses local time if the text has no time zone:
/// - a duration before `now`: "10m", "2 hours ago"
/// - "now", "today" or "yesterday"
/// - ISO 8601: "2026-12-25", "2026-12-25 14:30", "14:30", "2026-12-25T14:30:00+01:00"
/// - seconds since 1970: "@1798209000", where a number of ten digits needs no "@"
Result<WallTime> ParseTimestamp(std::string_view text, WallTime now);

/// Formats the time as "2026-12-25 14:30:00", in the local time zone.
std::string FormatLocalTime(WallTime time);

}  // namespace gpuward
