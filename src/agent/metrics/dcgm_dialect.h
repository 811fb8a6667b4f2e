// NVIDIA GPUs under dcgm-exporter's names, units and labels.
#pragma once

#include <span>

#include "agent/metrics/exposition.h"
#include "model/catalogue/dcgm.h"

namespace gpuward::agent {

/// As in dcgm-exporter, a GPU that has MIG instances appears once for each and not as a whole.
void WriteDcgm(Exposition& out, const Node& node, std::span<const DcgmCounter> counters);

}  // namespace gpuward::agent
