// Values as nvidia-smi words them. None stands for a value that is missing.
#pragma once

#include <optional>
#include <string>

#include "compat/roll.h"

namespace gpuward::compat::smi {

using Text = std::optional<std::string>;

/// The scales that `Number` takes.
inline constexpr double kPercent = 100;
inline constexpr double kMegahertz = 1e-6;

Text Number(const gpuward_device& device, Metric metric, double scale = 1, int decimals = 0);

/// Rounded up, as nvidia-smi does.
Text Mebibytes(double bytes);
Text Mebibytes(const gpuward_device& device, Metric metric);

Text Choice(const gpuward_device& device, Metric flag, const char* yes, const char* no);
Text PerformanceState(const gpuward_device& device);
Text BusId(const gpuward_device& device);

/// Safe for a terminal.
Text Words(const char* text);

/// As it was started, where /proc shows that very process. Else as the kernel names it.
std::string CommandOf(const gpuward_process& process);

/// By strftime, in local time. `milliseconds` are added after a dot.
std::string Now(const char* format, bool milliseconds = false);

}  // namespace gpuward::compat::smi
