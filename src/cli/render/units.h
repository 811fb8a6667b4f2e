// Formats readings with their units, for people to read.
#pragma once

#include <string>

#include "model/catalogue/catalogue.h"
#include "model/reading.h"

namespace gpuward::cli {

/// Returns text such as "37%", "61.2 GiB" or "1980 MHz", or "-" if the reading is missing.
std::string Show(const Readings& readings, Metric metric);
std::string Show(double value, Metric metric);

/// Returns text such as "61.2/79.6 GiB" or "612/700 W", or only the part if the whole is missing.
std::string ShowFraction(const Readings& readings, Metric part, Metric whole);

std::string ShowBytes(double bytes);
std::string ShowRatio(double ratio);

/// Returns text such as "850 J", "12.4 Wh" or "3.20 kWh".
std::string ShowEnergy(double joules);

}  // namespace gpuward::cli
