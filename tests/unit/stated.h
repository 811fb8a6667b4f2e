// The values of docs/limits.md, so that the page and the code cannot drift apart.
#pragma once

#include <cstddef>
#include <string_view>

namespace gpuward {

/// That of the row with this name. A size is in bytes.
std::size_t Limit(std::string_view name);

}  // namespace gpuward
