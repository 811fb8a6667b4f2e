// Writes node names and numbers as ranges. `HostList` reads that form back.
#pragma once

#include <span>
#include <string>

namespace gpuward {

/// Returns a host list such as "gpu[01-16,20],rack[1-2]-n[1-4]" that has exactly these names.
std::string FoldHostNames(std::span<const std::string> names);

/// Returns text such as "0-3,6".
std::string FoldNumbers(std::span<const int> numbers);

}  // namespace gpuward
