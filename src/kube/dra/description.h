// A device as a ResourceSlice describes it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kube/host/kit.h"

namespace gpuward::kube::dra {

std::string Describe(const Node& node, const Unit& unit, const Kit& kit);

/// "550.107.2" of "550.107.02", and "6.1.0" of "6.1-amd64". Empty if it starts with no number.
std::string SemanticVersion(std::string_view version);

/// The number that Kubernetes writes as "3Gi" or "500M".
std::optional<double> ReadQuantity(std::string_view text);

}  // namespace gpuward::kube::dra
