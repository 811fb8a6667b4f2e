// The field names of dcgm-exporter 1.x, such as dcgm_gpu_temp, which its later releases still
// accept.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gpuward::config {

/// Returns DCGM's name for the field, if `name` is one of the old names.
std::optional<std::string> FieldOfLegacyName(std::string_view name);

}  // namespace gpuward::config
