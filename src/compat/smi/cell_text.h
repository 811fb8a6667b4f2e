// Formats single values as nvidia-smi does. These functions keep no state.
#pragma once

#include <ctime>
#include <optional>
#include <string>

#include "compat/device_listing.h"

namespace gpuward::compat::smi {

/// A formatted value, or nothing if the value is missing.
using CellText = std::optional<std::string>;

/// These are values for the `scale` of `FormatNumber`.
inline constexpr double kPercent = 100;
inline constexpr double kMegahertz = 1e-6;

CellText FormatNumber(const gpuward_device& device, Metric metric, double scale = 1,
                      int decimals = 0);

/// Formats bytes as MiB. It rounds up, as nvidia-smi does.
CellText Mebibytes(double bytes);
CellText Mebibytes(const gpuward_device& device, Metric metric);

/// Returns `yes` or `no` for a boolean metric.
CellText FormatFlag(const gpuward_device& device, Metric flag, const char* yes, const char* no);
CellText PerformanceState(const gpuward_device& device);
CellText BusId(const gpuward_device& device);

/// Makes the text safe to print on a terminal. Returns nothing for an empty string.
CellText PrintableText(const char* text);

/// Returns the process's argv[0] if /proc shows the same process here, and otherwise the name that
/// the agent reported.
std::string CommandOf(const gpuward_process& process);

/// Returns the kinds of a process's contexts, such as "C+G".
std::string TypeOf(const gpuward_process& process);

/// These are values for the `format` of `FormatTime`.
inline constexpr const char* kReportTime = "%a %b %e %T %Y";
inline constexpr const char* kQueryTime = "%Y/%m/%d %T";

/// Formats a local time with strftime, and optionally appends a dot and the milliseconds.
std::string FormatTime(timespec time, const char* format, bool milliseconds);
std::string FormatNow(const char* format, bool milliseconds = false);

}  // namespace gpuward::compat::smi
