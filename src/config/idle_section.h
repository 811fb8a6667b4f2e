// Reads the config file's `idle` section.
#pragma once

#include "base/formats/document_value.h"
#include "config/config.h"

namespace gpuward::config {

/// Changes the settings that the section names, and keeps the others.
Result<> ApplyIdle(const DocumentValue& section, IdlePolicy& policy);

}  // namespace gpuward::config
