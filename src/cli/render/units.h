// Readings as people read them.
#pragma once

#include <string>

#include "model/catalogue/catalogue.h"
#include "model/reading.h"

namespace gpuward::cli {

/// "37%", "61.2 GiB", "1980 MHz"; "-" if it is missing.
std::string Show(const Readings& readings, Metric metric);
std::string Show(double value, Metric metric);

/// "61.2/79.6 GiB", "612/700 W"; the part alone if the whole is missing.
std::string ShowShare(const Readings& readings, Metric part, Metric whole);

std::string ShowBytes(double bytes);
std::string ShowRatio(double ratio);

/// "850 J", "12.4 Wh", "3.20 kWh".
std::string ShowEnergy(double joules);

/// "4.2 s", "10m 05s", "3h 20m", "2d 04h".
std::string ShowDuration(double seconds);

}  // namespace gpuward::cli
