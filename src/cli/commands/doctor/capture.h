// Writes a node as a scenario for the simulator, which a user can attach to a bug report.
#pragma once

#include <string>

#include "model/node.h"

namespace gpuward::cli {

/// The YAML text contains nothing that identifies the node, a card, a person or their work.
std::string ScenarioOf(const Node& node);

}  // namespace gpuward::cli
