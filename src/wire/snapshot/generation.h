// The counter that tells a reader of a newer snapshot without a system call.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <expected>
#include <memory>
#include <string>

namespace gpuward::wire {

/// The file's layout, in the machine's byte order. The file is never replaced or shortened, so a
/// reader's mapping stays good across restarts of the agent, and the count never goes back.
struct Generation {
  std::array<char, 4> magic;     ///< "GPUG".
  std::uint32_t format_version;  ///< 1.
  std::atomic<std::uint64_t> count;
};
static_assert(sizeof(Generation) == 16);

/// Maps the file for its one writer, making it if need be. The error is an errno.
std::expected<std::shared_ptr<Generation>, int> MapGeneration(const std::string& path);

}  // namespace gpuward::wire
