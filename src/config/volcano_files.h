// Reads the files in the two ConfigMaps of volcano-vgpu-device-plugin.
#pragma once

#include <string>

#include "base/formats/yaml.h"
#include "config/kube.h"

namespace gpuward::config {

/// Applies device-config.yaml. The scheduler and other vendors' plugins read that file too, so
/// unknown keys are ignored.
Result<> ApplyVolcanoDevices(const DocumentValue& file, VolcanoPolicy& policy);

/// Applies config.json, which overrides device-config.yaml. Every node's entry is checked, and this
/// node's filters are added to `policy.exclude`.
Result<> ApplyVolcanoNodes(const DocumentValue& file, const std::string& node_name,
                           KubePolicy& policy);

}  // namespace gpuward::config
