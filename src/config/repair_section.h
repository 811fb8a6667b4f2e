// Reads the config file's `repair` section.
#pragma once

#include "config/config_file.h"

namespace gpuward::config {

Result<> ApplyRepair(const DocumentValue& section, RepairPolicy& policy);

}  // namespace gpuward::config
