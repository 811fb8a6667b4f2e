// Parses what a DRM driver reports about one open file in /proc/PID/fdinfo/FD.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace gpuward::probe::drm {

/// How long a client has kept the engines of one kind busy.
struct EngineTime {
  std::uint64_t busy = 0;  ///< The unit is cycles if `cycles` is set, and otherwise nanoseconds.
  /// The total cycles that have elapsed, of which `busy` is a part.
  std::optional<std::uint64_t> cycles = {};
  std::uint64_t capacity = 1;  ///< The number of engines of this kind.

  bool operator==(const EngineTime&) const = default;
};

/// One open DRM file, with the memory and engine time that it has used.
struct DrmClient {
  bool HasWorked() const;

  std::uint64_t id = 0;
  std::string pci_address = {};  ///< The address is empty for an AMD partition.
  /// The key is the driver's name for the kind of engine.
  std::map<std::string, EngineTime> engines = {};
  /// The bytes in the GPU's own memory. If the driver reports no such memory, the bytes in host
  /// memory.
  std::optional<double> memory_bytes = {};

  bool operator==(const DrmClient&) const = default;
};

/// Returns nothing if the text has no client ID. Skips the lines that it cannot parse.
std::optional<DrmClient> ParseFdinfo(std::string_view text);

}  // namespace gpuward::probe::drm
