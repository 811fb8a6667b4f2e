// Keeps copies of Volcano's ConfigMaps in the state directory. Uninstalling Volcano's plugin
// deletes the ConfigMaps, and the next restart of gpuward must still exclude the GPUs that they
// excluded, and use the same memory factor (the MiB in one unit of vgpu-memory).
#pragma once

#include <string>

#include "kube/volcano/cluster_cache.h"

namespace gpuward::kube::volcano {

/// Reads the stored copies. The `name` of each returned file is the path of its copy.
ConfigMapFiles ReadConfigCopies(const std::string& state_dir);

Result<> StoreConfigCopies(const std::string& state_dir, const ConfigMapFiles& files);

}  // namespace gpuward::kube::volcano
