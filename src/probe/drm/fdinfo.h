// What a DRM driver says of one open file, in /proc/PID/fdinfo/FD.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace gpuward::probe::drm {

/// How long a client has kept the engines of one kind busy.
struct EngineTime {
  std::uint64_t busy = 0;                    ///< In nanoseconds, unless there are `cycles`.
  std::optional<std::uint64_t> cycles = {};  ///< The GPU's clock, of which `busy` is a part.
  std::uint64_t capacity = 1;                ///< The number of such engines.

  bool operator==(const EngineTime&) const = default;
};

struct DrmClient {
  bool HasWorked() const;

  std::uint64_t id = 0;
  std::string pci_address = {};                    ///< Empty for an AMD partition.
  std::map<std::string, EngineTime> engines = {};  ///< By the driver's name for the kind.
  /// In the GPU's own memory, or in the host's if the driver names no other.
  std::optional<double> memory_bytes = {};

  bool operator==(const DrmClient&) const = default;
};

/// None if the text names no client. A line that cannot be understood is passed over.
std::optional<DrmClient> ParseFdinfo(std::string_view text);

}  // namespace gpuward::probe::drm
