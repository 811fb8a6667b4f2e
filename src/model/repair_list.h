// The repairs of one node or of several, as an agent or a server lists them. These are plain
// values.
#pragma once

#include <string>
#include <vector>

#include "model/repair.h"

namespace gpuward {

struct ListedRepair {
  std::string node = {};
  bool simulated = false;
  /// If this is false, the node cannot be reached, and `repair` is what it last reported.
  bool is_current = true;
  Repair repair = {};
};

struct RepairList {
  std::vector<ListedRepair> repairs = {};
  std::vector<std::string> unknown_nodes = {};  ///< They were asked for, but are not in the fleet.
};

}  // namespace gpuward
