// A snapshot's bytes, indexed as the structs of gpuward.h.
#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>
#include <span>
#include <string_view>

#include "gpuward/gpuward.h"
#include "library/arena.h"
#include "library/visibility.h"
#include "wire/snapshot/generation.h"

namespace gpuward::library {

inline std::int64_t NanosecondsSinceBoot() {
  timespec now{};
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * 1'000'000'000 + now.tv_nsec;
}

constexpr gpuward_snapshot EmptySnapshot(gpuward_status status) {
  return {status, 0, "", "", "", nullptr, 0, nullptr, 0, ""};
}

/// Starts its own arena, which holds all that it points to.
struct View : gpuward_snapshot {
  /// With room for the bytes of a file of that size, and for their index. Null without memory.
  static View* Make(gpuward_status status, std::size_t file_size = 0);
  void Free() const;

  /// Whether the agent has published nothing since, and is not overdue.
  bool IsCurrent() const {
    return (generation == nullptr || generation->count.load(std::memory_order_acquire) == count) &&
           NanosecondsSinceBoot() <= good_until;
  }

  Arena arena;
  const wire::Generation* generation = nullptr;  ///< A mapping of its own.
  std::uint64_t count = 0;
  std::int64_t good_until = 0;
  /// On a line of its own: readers write it, and only read the rest. client.cc explains it.
  alignas(64) mutable std::atomic<std::uint64_t> references = 0;
};

/// Safe on any bytes, which must be in the view's arena. Sets its status and `good_until`.
void Index(View& view, std::span<const std::uint8_t> bytes, std::string_view boot_id,
           const Surroundings& surroundings, bool with_processes);

gpuward_reading Read(const gpuward_device& device, int metric);
const char* TextOf(const gpuward_device& device, std::string_view key);

}  // namespace gpuward::library
