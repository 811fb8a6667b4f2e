// The first half of a survey: what a container runtime or a scheduler has let this process have.
#pragma once

#include "library/visibility.h"

namespace gpuward::library {

struct Reach {
  /// False if there is no file at all, as for a monitor or a simulation. Every seat is then
  /// reachable.
  bool files_speak;
  bool no_strangers;  ///< It is sure that no NVIDIA GPU is here but those known by their minors.
};

/// Sets `reachable` by the device files.
Reach ReachByFiles(std::span<Seat> seats, const char* sysroot);

/// Narrows `reachable` to NVIDIA_VISIBLE_DEVICES. Tells whether it took anything away.
bool ReachByVariable(std::span<Seat> seats, std::string_view list, bool files_speak);

/// The one reachable seat of the vendor that a UUID, or the start of one, stands for. Else null.
Seat* FindByUuid(std::span<Seat> seats, Vendor vendor, std::string_view entry);

inline std::span<Seat> PartitionsOf(Seat& gpu) {
  return {&gpu + 1, static_cast<std::size_t>(gpu.partitions)};
}

inline bool IsGpu(const Seat& seat) { return seat.gpu_instance < 0; }

}  // namespace gpuward::library
