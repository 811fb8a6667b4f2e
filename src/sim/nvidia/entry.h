// The code that all functions of the stand-in NVML share: call counts, costs, latency and
// injected faults.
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

/// The GPU or MIG instance that a handle refers to during one call.
struct CallTarget {
  bool MigIsOn() const { return gpu["partitioning_enabled"].idle != 0; }

  /// Stores the value divided by `per`, which converts it to NVML's unit. Returns the value's
  /// status, and stores nothing if the value is set to fail.
  template <typename Number>
  Return ReturnValue(ValueKey key, Number* out, double per = 1) const {
    return Store(gpu[key].status, gpu.At(key, now) / per, out);
  }

  /// Works like `ReturnValue`, but stores `fallback` if the scenario does not have the value.
  template <typename Number>
  Return ReturnValueOr(ValueKey key, double fallback, Number* out) const {
    return gpu.Has(key) ? ReturnValue(key, out) : Store(Return::kSuccess, fallback, out);
  }

  template <typename Number>
  static Return Store(Return status, double value, Number* out) {
    constexpr double kMaxValue = sizeof(Number) == 8 ? 9e18 : std::numeric_limits<unsigned>::max();
    if (status == Return::kSuccess)
      *out = static_cast<Number>(std::llround(std::min(value, kMaxValue)));
    return status;
  }

  SimState& state;
  SimGpu& gpu;
  int mig_slot;  ///< The slot is -1 for the whole GPU.
  double now;
};

/// Runs a call that is not about a single GPU.
Return OnDriver(NvmlCall call, const std::function<Return(SimState&)>& body);

/// Runs a call that accepts the handle of a GPU or of a MIG instance.
Return OnDevice(NvmlCall call, nvml::Device device,
                const std::function<Return(const CallTarget&)>& body);

/// Runs a call that accepts only a whole GPU's handle.
Return OnGpu(NvmlCall call, nvml::Device device,
             const std::function<Return(const CallTarget&)>& body);

/// Implements a call that returns one value.
template <typename Number>
Return ReturnValue(NvmlCall call, nvml::Device device, ValueKey key, Number* out, double per = 1) {
  return OnGpu(call, device, [&](const CallTarget& t) { return t.ReturnValue(key, out, per); });
}

nvml::Device HandleOf(const SimState& state, const SimGpu& gpu, int mig_slot = -1);

/// Returns null for a handle that this library did not create.
SimGpu* GpuOf(SimState& state, nvml::Device device);

/// Returns the GPUs that were present when this process initialised NVML, in index order.
std::span<SimGpu* const> ListedGpus();

Return CopyText(std::string_view text, char* buffer, unsigned size);

/// Implements a call that returns one text. An empty text is not supported.
Return ReturnText(NvmlCall call, nvml::Device device,
                  const std::function<std::string(const CallTarget&)>& text, char* buffer,
                  unsigned size);

/// Whether the caller may read all MIG instances through their GPU's handle.
bool IsPrivileged();

}  // namespace gpuward::sim
