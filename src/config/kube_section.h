// The config file's `kube` section.
#pragma once

#include "base/formats/yaml.h"
#include "config/kube.h"

namespace gpuward::config {

inline constexpr std::size_t kMaxOfferings = 256;

Result<> ApplyKube(const Yaml& section, KubePolicy& policy);

/// Refuses a name that kubelet would, and one that gpuward has another use for.
Result<std::string> CheckResourceName(const Yaml& value, std::string name);

Result<std::string> ReadHostPath(const Yaml& value);

}  // namespace gpuward::config
