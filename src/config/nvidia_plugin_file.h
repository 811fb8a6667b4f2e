// Reads the config file of NVIDIA's device plugin.
#pragma once

#include <string>
#include <vector>

#include "base/formats/yaml.h"
#include "config/config.h"

namespace gpuward::config {

/// Fills in the settings that `policy` leaves unset. The file's rules go after the policy's own.
Result<> ApplyNvidiaPlugin(const DocumentValue& file, KubePolicy& policy,
                           std::vector<std::string>& warnings);

/// Reads and applies the file that `kube.nvidia_config` names, if any. `Load` does not do this, so
/// that a mistake in that file cannot stop an agent.
Result<> AddNvidiaPlugin(Config& config, const ReadText& read = ReadInputFile);

}  // namespace gpuward::config
