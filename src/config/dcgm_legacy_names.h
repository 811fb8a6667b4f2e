// The names of dcgm-exporter 1.x, such as dcgm_gpu_temp, which later releases still take.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuward::config {

/// DCGM's name for the field, if `name` is one of the old ones.
std::optional<std::string> FieldOfLegacyName(std::string_view name);

}  // namespace gpuward::config
