// The gpuward_* families.
#pragma once

#include "agent/metrics/exposition.h"
#include "model/node.h"

namespace gpuward::agent {

/// What the agent says of itself.
struct Vitals {
  std::size_t probes = 0;
  bool config_loaded = true;
};

void WriteNative(Exposition& out, const Node& node, const Vitals& vitals,
                 std::chrono::nanoseconds now);

}  // namespace gpuward::agent
