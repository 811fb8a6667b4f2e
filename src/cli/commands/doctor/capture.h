// A node as a scenario for the simulator, to be sent with a bug report.
#pragma once

#include <string>

#include "model/node.h"

namespace gpuward::cli {

/// It holds nothing that names the node, a card, a person or their work.
std::string ScenarioOf(const Node& node);

}  // namespace gpuward::cli
