// The code that all functions of the stand-in Level Zero driver share: handles, call counts and
// faults.
#pragma once

#include <level_zero/zes_ddi.h>

#include <functional>
#include <span>

#include "sim/state.h"

namespace gpuward::sim {

inline constexpr unsigned kMaxComponents = 16;

/// What a handle refers to during one call: a GPU, or the GPU's nth component of some kind.
struct SysmanComponent {
  /// Returns the status of a call that reads this value.
  ze_result_t StatusOf(ValueKey key) const;

  /// Sets the members of a properties struct that identify the tile.
  template <typename Properties>
  ze_result_t SetTile(Properties* properties) const {
    properties->onSubdevice = gpu.tiles > 1;
    properties->subdeviceId = Tile();
    return ZE_RESULT_SUCCESS;
  }
  unsigned Tile() const { return number % gpu.tiles; }
  std::uint64_t Microseconds() const { return static_cast<std::uint64_t>(now * 1e6); }

  SimState& state;
  SimGpu& gpu;
  unsigned number;
  double now;
};

/// Counts the call, wakes the GPU and applies its injected fault. Then runs `body`, unless the call
/// failed.
ze_result_t OnComponent(void* handle,
                        const std::function<ze_result_t(const SysmanComponent&)>& body);

void* HandleOf(int position, unsigned number = 0);

/// Returns only the count if the caller passes no buffer or a count of 0. Otherwise copies up to
/// `*count` handles.
ze_result_t ReturnHandles(std::span<void* const> all, std::uint32_t* count, void* handles);

/// Implements a call that lists a GPU's components.
ze_result_t Enumerate(void* device, std::uint32_t* count, void* handles,
                      const std::function<unsigned(const SimGpu&)>& how_many);

/// Adds `zesDeviceGet` to the table, if the loader has a slot for it.
void AddDeviceGet(ze_api_version_t version, zes_device_dditable_t* table);

}  // namespace gpuward::sim
