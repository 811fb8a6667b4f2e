// Reads the config file's `health` and `history` sections.
#pragma once

#include "base/formats/yaml.h"
#include "config/config.h"

namespace gpuward::config {

// Each of these replaces the parts of `policy` that the section sets.
Result<> ApplyHealth(const DocumentValue& section, HealthPolicy& policy);
Result<> ApplyHistory(const DocumentValue& section, NodePolicy& policy);

}  // namespace gpuward::config
