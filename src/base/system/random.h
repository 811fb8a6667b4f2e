// Random values. The functions are safe to call from any thread.
#pragma once

#include <chrono>
#include <string>

namespace gpuward {

/// Returns that many random bytes in hexadecimal. They come from the kernel, and can be secrets.
std::string RandomHex(std::size_t bytes);

/// Returns a duration from 0 to `max`. It is meant for jitter, and must not be used for secrets.
std::chrono::nanoseconds RandomDuration(std::chrono::nanoseconds max);

}  // namespace gpuward
