// What follows from a simulated DRM card's state. Its files, its ioctls and its Level Zero driver
// all answer from here, so they agree.
#pragma once

#include <string>
#include <vector>

#include "sim/state.h"
#include "uapi/intel.h"

namespace gpuward::sim {

int PositionOf(const SimState& state, const SimGpu& gpu);
std::string PciAddress(const SimGpu& gpu);
bool IsOnBus(const SimGpu& gpu);

/// Further partitions have those that follow it.
int RenderMinor(const SimState& state, const SimGpu& gpu);
std::string RenderNodePath(const SimState& state, const SimGpu& gpu, const std::string& directory);

/// 1 for a GPU that is whole.
unsigned PartitionCount(const SimGpu& gpu);

/// Function N is N places after its card on the bus. A scenario may list every eighth as a GPU.
unsigned VirtualFunctionCount(const SimGpu& gpu);

/// 0 if the value can be read.
int ErrnoFor(const SimGpu& gpu, ValueKey key);

double MemoryUsed(const SimGpu& gpu, double seconds);
double Energy(const SimGpu& gpu, double seconds);

/// `throttle_mask` has NVML's bits, whatever the vendor.
enum class ThrottleBit { kPower = 0x4, kThermal = 0x20, kHardwareThermal = 0x40 };
bool IsThrottled(const SimGpu& gpu, ThrottleBit reason, double seconds);

/// It sleeps once it has no load and nothing has touched it for `autosuspend_seconds`. An open
/// counter of xe's keeps it awake, by a lock on the render node.
bool IsAsleep(const SimState& state, const SimGpu& gpu, const std::string& directory, double seconds);

/// Every call that enters a GPU's driver comes through here, and suffers its fault. Gives an errno,
/// or 0 to go on.
int EnterDriver(SimState& state, SimGpu& gpu, bool wakes);

struct IntelEngine {
  /// The second tile is half as busy as the first.
  double BusySeconds(const SimGpu& gpu, double seconds) const;

  uapi::EngineClass engine_class;
  unsigned instance;
  unsigned tile;
  unsigned gt;
  ValueKey use;
};

std::vector<IntelEngine> EnginesOf(const SimGpu& gpu);

/// xe gives a one-tile card's video engines a GT of their own.
bool HasMediaGt(const SimGpu& gpu);

inline constexpr unsigned kFirstPmuType = 1000;
inline constexpr double kXeTicksPerSecond = 19.2e6;

}  // namespace gpuward::sim
