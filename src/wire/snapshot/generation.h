// A counter in a shared file, which the agent raises for each snapshot. A reader maps the file, and
// so learns of a new snapshot without a system call. There is one writer and any number of readers.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>
#include <string>

#include "base/error.h"

namespace gpuward::wire {

/// The file's layout, in the machine's byte order. The file is never replaced or shortened, so a
/// reader's mapping stays valid across restarts of the agent, and the count never falls.
struct Generation {
  std::array<char, 4> magic;     ///< "GPUG".
  std::uint32_t format_version;  ///< 1.
  std::atomic<std::uint64_t> count;
};
static_assert(sizeof(Generation) == 16);

/// Maps the file for writing, and creates it if it is missing.
Result<std::shared_ptr<Generation>> MapGeneration(const std::string& path);

}  // namespace gpuward::wire
