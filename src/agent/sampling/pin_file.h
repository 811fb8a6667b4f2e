// The filter's pins on disk, as JSON.
#pragma once

#include <string>

#include "agent/sampling/device_filter.h"
#include "base/error.h"

namespace gpuward::agent {

/// No pins if there is no file. A damaged one is an error: resolving the indices anew could move
/// them to other cards.
Result<Pins> ReadPins(const std::string& path);

/// With no pins, removes the file.
Result<> WritePins(const std::string& path, const Pins& pins);

}  // namespace gpuward::agent
