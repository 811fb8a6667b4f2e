// Shortens the name of a GPU's model for tables and sentences.
#pragma once

#include <string>
#include <string_view>

namespace gpuward {

/// Returns text such as "H100 80GB HBM3" for "NVIDIA H100 80GB HBM3", and "-" for an empty name.
std::string ShortModelName(std::string_view name);

}  // namespace gpuward
