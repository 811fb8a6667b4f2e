// Health as people read it.
#pragma once

#include <string>

#include "model/node.h"

namespace gpuward::cli {

/// For stdout. Its first line is all that Nagios shows.
std::string HealthText(const Node& node);

}  // namespace gpuward::cli
