// The config file of NVIDIA's device plugin.
#pragma once

#include <string>
#include <vector>

#include "base/formats/yaml.h"
#include "config/config.h"

namespace gpuward::config {

/// Adds what the file says, where `policy` is silent. Its entries come after the policy's own.
Result<> ApplyNvidiaPlugin(const Yaml& file, KubePolicy& policy,
                           std::vector<std::string>& warnings);

/// The same for the file that the config names, if it does. Only those who need it read it, so that
/// a mistake there stops no agent.
Result<> AddNvidiaPlugin(Config& config, const ReadText& read = ReadInputFile);

}  // namespace gpuward::config
