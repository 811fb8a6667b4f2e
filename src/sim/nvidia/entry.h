// What every function of the stand-in NVML goes through: counting, latency and faults.
#pragma once

#include <cmath>
#include <functional>
#include <limits>
#include <span>
#include <string_view>

#include "sim/state.h"

#pragma GCC visibility push(default)
namespace gpuward::nvml {
extern "C" {
#define GPUWARD_DECLARE(name, parameters) Return nvml##name parameters;
GPUWARD_NVML_FUNCTIONS(GPUWARD_DECLARE)
GPUWARD_NVML_CLIENT_FUNCTIONS(GPUWARD_DECLARE)
#undef GPUWARD_DECLARE
const char* nvmlErrorString(Return status);
const char* gpuwardSimulatedScenario();
}
}  // namespace gpuward::nvml
#pragma GCC visibility pop

namespace gpuward::sim {

using nvml::Return;

/// What a handle stands for, at the moment of a call.
struct Target {
  bool MigIsOn() const { return gpu["partitioning_enabled"].idle != 0; }

  /// Stores a value in NVML's unit, which is `per` of ours, unless the value is set to fail.
  template <typename Number>
  Return Give(Key key, Number* out, double per = 1) const {
    return Store(gpu[key].status, gpu.At(key, now) / per, out);
  }

  template <typename Number>
  static Return Store(Return status, double value, Number* out) {
    constexpr double kLargest = sizeof(Number) == 8 ? 9e18 : std::numeric_limits<unsigned>::max();
    if (status == Return::kSuccess)
      *out = static_cast<Number>(std::llround(std::min(value, kLargest)));
    return status;
  }

  State& state;
  Gpu& gpu;
  int mig_slot;  ///< -1 for the whole GPU.
  double now;
};

/// For a call that is about no one GPU.
Return OnDriver(Call call, const std::function<Return(State&)>& body);

/// For a call that takes a GPU's handle or a MIG instance's.
Return OnDevice(Call call, nvml::Device device, const std::function<Return(const Target&)>& body);

/// For a call that a MIG instance does not support.
Return OnGpu(Call call, nvml::Device device, const std::function<Return(const Target&)>& body);

/// The whole of a call that gives one value.
template <typename Number>
Return Give(Call call, nvml::Device device, Key key, Number* out, double per = 1) {
  return OnGpu(call, device, [&](const Target& t) { return t.Give(key, out, per); });
}

nvml::Device HandleOf(const State& state, const Gpu& gpu, int mig_slot = -1);

/// Null for a handle that this library did not give out.
Gpu* GpuOf(State& state, nvml::Device device);

/// The GPUs as they were when this process initialised NVML, by index.
std::span<Gpu* const> Listed();

Return CopyText(std::string_view text, char* buffer, unsigned size);

/// Whether the caller may see into all MIG instances through their GPU's handle.
bool IsPrivileged();

int DriverBranch(const State& state);

}  // namespace gpuward::sim
