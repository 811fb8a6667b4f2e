// The config file's `control`.
#pragma once

#include "base/formats/yaml.h"
#include "config/config.h"

namespace gpuward::config {

Result<> ApplyControl(const Yaml& section, ControlPolicy& policy);

}  // namespace gpuward::config
