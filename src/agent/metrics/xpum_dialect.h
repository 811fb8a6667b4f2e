// Intel GPUs under the names, units and labels of XPU Manager 1.x's exporter.
#pragma once

#include "agent/metrics/exposition.h"
#include "model/node.h"

namespace gpuward::agent {

void WriteXpum(Exposition& out, const Node& node);

}  // namespace gpuward::agent
