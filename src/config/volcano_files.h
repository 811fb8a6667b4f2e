// The files in the two ConfigMaps of volcano-vgpu-device-plugin.
#pragma once

#include <string>

#include "base/formats/yaml.h"
#include "config/kube.h"

namespace gpuward::config {

/// device-config.yaml. The scheduler and other vendors' plugins read it too, so keys that are not
/// known are passed over.
Result<> ApplyVolcanoDevices(const Yaml& file, VolcanoPolicy& policy);

/// config.json, which wins over the other. Every entry is checked, and this node's filters join
/// `policy.exclude`.
Result<> ApplyVolcanoNodes(const Yaml& file, const std::string& node_name, KubePolicy& policy);

}  // namespace gpuward::config
