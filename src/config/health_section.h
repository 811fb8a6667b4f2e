// The config file's `health` and `history`.
#pragma once

#include "base/formats/yaml.h"
#include "config/config.h"

namespace gpuward::config {

/// Replaces what the section gives.
Result<> ApplyHealth(const Yaml& section, HealthPolicy& policy);
Result<> ApplyHistory(const Yaml& section, Policy& policy);

}  // namespace gpuward::config
