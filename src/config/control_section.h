// Reads the config file's `control` section.
#pragma once

#include "base/formats/yaml.h"
#include "config/config.h"

namespace gpuward::config {

/// Replaces the parts of `policy` that the section sets.
Result<> ApplyControl(const DocumentValue& section, ControlPolicy& policy);

}  // namespace gpuward::config
