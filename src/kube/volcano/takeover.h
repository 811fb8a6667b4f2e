// Checks that a unit of vgpu-memory keeps its size when gpuward takes over from Volcano's plugin.
//
// That plugin usually gets its memory factor, the MiB in one unit, from a flag, which gpuward
// cannot see. But the node's object still shows how many units the plugin offered.
#pragma once

#include <span>

#include "base/error.h"
#include "base/formats/yaml.h"
#include "config/kube.h"
#include "model/gpu.h"

namespace gpuward::kube::volcano {

/// Fails if the Kubernetes `node` counts the memory of `gpus` in different units than `policy`
/// does. The check uses the node's annotation, or the node's status if the annotation lists none of
/// the GPUs.
Result<> CheckMemoryFactor(const DocumentValue& node, std::span<const Gpu* const> gpus,
                           const config::VolcanoPolicy& policy);

}  // namespace gpuward::kube::volcano
