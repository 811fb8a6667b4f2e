// What every function of the NVML front goes through. Each call reads the newest snapshot.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "compat/roll.h"
#include "nvml/functions.h"

#pragma GCC visibility push(default)
namespace gpuward::nvml {
extern "C" {
#define GPUWARD_DECLARE(name, parameters) Return nvml##name parameters;
GPUWARD_NVML_FUNCTIONS(GPUWARD_DECLARE)
GPUWARD_NVML_CLIENT_FUNCTIONS(GPUWARD_DECLARE)
GPUWARD_NVML_FRONT_FUNCTIONS(GPUWARD_DECLARE)
#undef GPUWARD_DECLARE
const char* nvmlErrorString(Return status);
void gpuwardFront();
}
}  // namespace gpuward::nvml
#pragma GCC visibility pop

namespace gpuward::compat {

using nvml::Return;

struct Call {
  /// Null unless NVML is initialised.
  static gpuward_client* TheClient();

  /// Whether there is an agent to speak for, as NVML would say it.
  Return Standing() const;

  /// The GPU or instance that a handle was given out for. Null if it is no longer there.
  const gpuward_device* Find(nvml::Device handle) const;

  Snapshot snapshot{TheClient()};
  Roll roll{snapshot, IsFlat(), VendorsShown()};

 private:
  static bool IsFlat();
  static Roll::Vendors VendorsShown();
};

/// A digest of its UUID, so that it means the same device in every snapshot.
nvml::Device HandleOf(const gpuward_device& device);

Return ReturnFor(gpuward_status status);

Return CopyText(const char* text, char* buffer, unsigned size);

template <typename Body>
Return OnNode(Body body) {
  if (!Call::TheClient()) return Return::kUninitialized;
  const Call call;
  const Return standing = call.Standing();
  return standing == Return::kSuccess ? body(call) : standing;
}

/// `body` gets the device, and the call too if it takes one.
template <typename Body>
Return OnDevice(nvml::Device handle, Body body) {
  return OnNode([&](const Call& call) {
    const gpuward_device* device = call.Find(handle);
    if (!device || IsLost(*device)) return handle ? Return::kGpuIsLost : Return::kInvalidArgument;
    if constexpr (std::is_invocable_v<Body, const gpuward_device&>) {
      return body(*device);
    } else {
      return body(*device, call);
    }
  });
}

template <typename T>
Return Put(T* out, std::type_identity_t<T> value) {
  if (out) *out = value;
  return out ? Return::kSuccess : Return::kInvalidArgument;
}

/// In NVML's unit, of which ours holds `scale`.
template <typename Number>
Return Store(const gpuward_reading& reading, Number* out, double scale = 1) {
  if (reading.status != GPUWARD_OK) return ReturnFor(reading.status);
  constexpr double kLargest = sizeof(Number) == 8 ? 9e18 : std::numeric_limits<int>::max();
  const double rounded = std::clamp(reading.value * scale, 0.0, kLargest) + 0.5;
  return Put(out, static_cast<Number>(static_cast<nvml::Uint64>(rounded)));
}

/// The whole of a call that gives one value.
template <typename Number>
Return Give(nvml::Device handle, Metric metric, Number* out, double scale = 1) {
  return OnDevice(handle,
                  [&](const gpuward_device& d) { return Store(ValueOf(d, metric), out, scale); });
}

}  // namespace gpuward::compat
