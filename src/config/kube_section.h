// Reads the config file's `kube` section.
#pragma once

#include "base/formats/yaml.h"
#include "config/kube.h"

namespace gpuward::config {

inline constexpr std::size_t kMaxResourceRules = 256;

/// Replaces the parts of `policy` that the section sets.
Result<> ApplyKube(const DocumentValue& section, KubePolicy& policy);

/// Returns `name`, unless kubelet would refuse it or gpuward reserves it. An error points at
/// `value`.
Result<std::string> CheckResourceName(const DocumentValue& value, std::string name);

/// Reads an absolute path, and removes its trailing slashes.
Result<std::string> ReadHostPath(const DocumentValue& value);

}  // namespace gpuward::config
