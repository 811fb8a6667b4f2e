// CUDA's forward compatibility: an image may bring a newer libcuda that works with an older driver.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuward::kube::cdi {

/// Returns the directory of the image's compatibility libraries, as the container sees it, if they
/// are newer than the host's driver and support that driver. The rule is that of NVIDIA's toolkit.
std::optional<std::string> FindUsableCudaCompat(const std::string& container_root,
                                                std::string_view driver_version);

}  // namespace gpuward::kube::cdi
