// Describes a device for a ResourceSlice, and converts Kubernetes's versions and quantities. These
// are pure functions.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kube/host/device_files.h"

namespace gpuward::kube::dra {

/// Returns the device's JSON object in a ResourceSlice.
std::string Describe(const Node& node, const DeviceRef& device, const DeviceFiles& files);

/// Turns "550.107.02" into "550.107.2", and "6.1-amd64" into "6.1.0". Returns an empty string if
/// `version` does not start with a number.
std::string SemanticVersion(std::string_view version);

/// Parses a Kubernetes quantity, such as "3Gi" or "500M".
std::optional<double> ReadQuantity(std::string_view text);

}  // namespace gpuward::kube::dra
