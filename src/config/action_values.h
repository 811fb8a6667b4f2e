// Reads the values that tell the agent to act by itself, which several sections of the config have.
#pragma once

#include "base/formats/document_value.h"
#include "config/config.h"

namespace gpuward::config {

/// Reads the path and the arguments of a program that the agent is to run.
Result<std::vector<std::string>> ReadCommand(const DocumentValue& list);

Result<Automation> ReadAutomation(const DocumentValue& value);

}  // namespace gpuward::config
