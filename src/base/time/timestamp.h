// Points in time as people write and read them.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "base/time/clock.h"

namespace gpuward {

/// A duration before `now` ("10m", "2 hours ago"), "now", "today", "yesterday", an ISO 8601 date or
/// time ("2026-12-25", "2026-12-25 14:30", "14:30", "2026-12-25T14:30:00+01:00"), or seconds since
/// 1970 ("@1798209000", or bare if it has ten digits). With no zone it is local time.
Result<WallTime> ParseMoment(std::string_view text, WallTime now);

/// "2026-12-25 14:30:00", in local time.
std::string FormatLocalTime(WallTime time);

}  // namespace gpuward
