// Random values from the kernel, fit for secrets.
#pragma once

#include <chrono>
#include <string>

namespace gpuward {

/// Two digits for each byte.
std::string RandomHex(std::size_t bytes);

/// From 0 up to `most`.
std::chrono::nanoseconds RandomPart(std::chrono::nanoseconds most);

}  // namespace gpuward
