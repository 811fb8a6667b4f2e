// Copies of Volcano's ConfigMaps in the state directory. Uninstalling Volcano's plugin deletes the
// ConfigMaps, and the next restart must neither lift their filter nor change their memory factor.
#pragma once

#include <string>

#include "kube/volcano/cluster.h"

namespace gpuward::kube::volcano {

/// Each file has the path of its copy for a name.
ConfigFiles ReadConfigCopies(const std::string& state_dir);

Result<> StoreConfigCopies(const std::string& state_dir, const ConfigFiles& files);

}  // namespace gpuward::kube::volcano
