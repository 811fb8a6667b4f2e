// Reads amdgpu's error counts and bad pages, which it calls RAS (reliability, availability and
// serviceability).
#pragma once

#include <string>

#include "probe/driver.h"

namespace gpuward::probe::amd {

/// Sets the metrics of the collector `ecc`, from the card's `ras` directory.
void ReadRas(const std::string& directory, Readings& readings);

}  // namespace gpuward::probe::amd
