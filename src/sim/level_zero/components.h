// What every function of the stand-in Level Zero driver goes through.
#pragma once

#include <level_zero/zes_ddi.h>

#include <functional>
#include <span>

#include "sim/state.h"

namespace gpuward::sim {

inline constexpr unsigned kMaxComponents = 16;

/// What a handle stands for, at the moment of a call: a GPU, or its nth component of some kind.
struct SysmanComponent {
  /// The result for a call that gives this value.
  ze_result_t StatusOf(ValueKey key) const;

  /// For properties that say which tile they are of.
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

/// Counts the call, wakes the GPU and suffers its fault.
ze_result_t OnComponent(void* handle, const std::function<ze_result_t(const SysmanComponent&)>& body);

void* HandleOf(int position, unsigned number = 0);

/// Gives the count if that is asked for, and otherwise so many of the handles.
ze_result_t ReturnHandles(std::span<void* const> all, std::uint32_t* count, void* handles);

/// The whole of a call that lists a GPU's components.
ze_result_t Enumerate(void* device, std::uint32_t* count, void* handles,
                      const std::function<unsigned(const SimGpu&)>& how_many);

/// `zesDeviceGet`, for a loader that has a slot for it.
void AddDeviceGet(ze_api_version_t version, zes_device_dditable_t* table);

}  // namespace gpuward::sim
