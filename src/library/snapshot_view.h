// Presents the bytes of a snapshot file as the structs of gpuward.h. Once a view is indexed, only
// its reference count changes, so any number of threads may read it.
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

/// One loaded snapshot. The view is stored at the start of its own arena, which also holds the
/// file's bytes and the structs that index them.
struct SnapshotView : gpuward_snapshot {
  /// Creates an empty view with room for a file of `file_size` bytes and its index. Returns null if
  /// memory has run out.
  static SnapshotView* Make(gpuward_status status, std::size_t file_size = 0);
  void Free() const;

  /// Returns true if the agent has published no newer snapshot, and this view has not expired.
  bool IsCurrent() const {
    return (generation == nullptr ||
            generation->count.load(std::memory_order_acquire) == loaded_generation) &&
           NanosecondsSinceBoot() <= valid_until;
  }

  Arena arena;
  const wire::Generation* generation = nullptr;  ///< The view's own mapping of the agent's counter.
  std::uint64_t loaded_generation = 0;           ///< The counter's value when the view was loaded.
  std::int64_t valid_until = 0;                  ///< In nanoseconds since boot.
  /// The view's reference count, which client.cc explains. It has its own cache line, because it is
  /// the only member that readers write.
  alignas(64) mutable std::atomic<std::uint64_t> references = 0;
};

/// Verifies and indexes `bytes`, which may be damaged, and sets the view's status and
/// `valid_until`. The view points into `bytes`, so they must live as long as the view.
void IndexSnapshot(SnapshotView& view, std::span<const std::uint8_t> bytes,
                   std::string_view boot_id, const ProcessEnvironment& environment,
                   bool with_processes);

/// These two implement `gpuward_read` and `gpuward_text`. The device must belong to a view.
gpuward_reading ReadMetric(const gpuward_device& device, int metric);
const char* ReadTextProperty(const gpuward_device& device, std::string_view key);

}  // namespace gpuward::library
