// What follows from a simulated DRM card's state. Its files, its ioctls and its Level Zero driver
// all answer from here, so they agree.
#pragma once

#include <string>
#include <vector>

#include "sim/state.h"
#include "uapi/intel.h"

namespace gpuward::sim {

int PositionOf(const State& state, const Gpu& gpu);
std::string PciAddress(const Gpu& gpu);
bool IsOnBus(const Gpu& gpu);

/// Further partitions have those that follow it.
int RenderMinor(const State& state, const Gpu& gpu);
std::string RenderNodePath(const State& state, const Gpu& gpu, const std::string& directory);

/// 1 for a GPU that is whole.
unsigned PartitionCount(const Gpu& gpu);

/// Function N is N places after its card on the bus. A scenario may list every eighth as a GPU.
unsigned VirtualFunctionCount(const Gpu& gpu);

/// 0 if the value can be read.
int ErrnoFor(const Gpu& gpu, Key key);

double MemoryUsed(const Gpu& gpu, double seconds);
double Energy(const Gpu& gpu, double seconds);

/// `throttle_mask` has NVML's bits, whatever the vendor.
enum class Throttle { kPower = 0x4, kThermal = 0x20, kHardwareThermal = 0x40 };
bool IsThrottled(const Gpu& gpu, Throttle reason, double seconds);

/// It sleeps once it has no load and nothing has touched it for `autosuspend_seconds`. An open
/// counter of xe's keeps it awake, by a lock on the render node.
bool IsAsleep(const State& state, const Gpu& gpu, const std::string& directory, double seconds);

/// Every call that enters a GPU's driver comes through here, and suffers its fault. Gives an errno,
/// or 0 to go on.
int Enter(State& state, Gpu& gpu, bool wakes);

struct IntelEngine {
  /// The second tile is half as busy as the first.
  double BusySeconds(const Gpu& gpu, double seconds) const;

  uapi::EngineClass engine_class;
  unsigned instance;
  unsigned tile;
  unsigned gt;
  Key use;
};

std::vector<IntelEngine> EnginesOf(const Gpu& gpu);

/// xe gives a one-tile card's video engines a GT of their own.
bool HasMediaGt(const Gpu& gpu);

inline constexpr unsigned kFirstPmuType = 1000;
inline constexpr double kXeTicksPerSecond = 19.2e6;

}  // namespace gpuward::sim
