// Shows the holds of `gpuward run --gpus` as claims. The holds are kept by the kernel, and work
// without the agent.
#pragma once

#include "model/node.h"

namespace gpuward::agent {

/// Adds a claim to each GPU and partition that is held. Its ID is the PID of `gpuward run`.
void AddRunClaims(Node& node);

}  // namespace gpuward::agent
