// Random values.
#pragma once

#include <chrono>
#include <string>

namespace gpuward {

/// Two digits for each byte. From the kernel, and so fit for secrets.
std::string RandomHex(std::size_t bytes);

/// From 0 up to `most`. Only for jitter.
std::chrono::nanoseconds RandomPart(std::chrono::nanoseconds most);

}  // namespace gpuward
