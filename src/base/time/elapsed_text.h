// Formats lengths of time for people to read. Any thread may call these functions.
#pragma once

#include <string>

namespace gpuward {

/// Returns a number of hours without its unit, such as "0.0042", "3.25" or "1204".
std::string FormatHours(double hours);

/// Returns text such as "4.2 s", "10m 05s", "3h 20m" or "2d 04h".
std::string FormatElapsed(double seconds);

}  // namespace gpuward
