// Applies the filter that the user has typed to the nodes of a fleet.
#pragma once

#include <string>

#include "model/fleet.h"

namespace gpuward::cli::top {

/// Returns the text that the filter's words are looked for in, which has the node's name and
/// state, and the models and holders of all its GPUs.
std::string SearchTextOf(const NodeView& node);

struct GpuCounts {
  int all = 0;
  int free = 0;
};

/// Counts the node's GPUs. If the filter names a model, only the GPUs of that model count.
GpuCounts CountGpus(const NodeView& node, const std::string& filter);

}  // namespace gpuward::cli::top
