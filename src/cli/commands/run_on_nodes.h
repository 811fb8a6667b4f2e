// Sends one command to every node of a source.
#pragma once

#include "cli/source/node_source.h"

namespace gpuward::cli {

/// Both lists have an entry for each node. A node that gave no receipt has one without changes.
struct CommandOutcomes {
  std::vector<Receipt> receipts;
  std::vector<NodeResult> results;
};

Result<CommandOutcomes> RunOnEachNode(NodeSource& source, const Command& command);

}  // namespace gpuward::cli
