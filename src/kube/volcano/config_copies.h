// Keeps copies of Volcano's ConfigMaps in the state directory. Uninstalling Volcano's plugin
// deletes the ConfigMaps, and the next restart of gpuward must neither lift their filter nor change
// their memory factor.
#pragma once

#include <string>

#include "kube/volcano/cluster_cache.h"

namespace gpuward::kube::volcano {

/// The `name` of each returned file is the path of its copy.
ConfigMapFiles ReadConfigCopies(const std::string& state_dir);

Result<> StoreConfigCopies(const std::string& state_dir, const ConfigMapFiles& files);

}  // namespace gpuward::kube::volcano
