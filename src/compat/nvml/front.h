// The helpers that every function of the NVML front uses. Each NVML call reads the newest snapshot,
// takes no lock, and may come from any thread.
#pragma once

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <limits>

#include "compat/device_listing.h"
#include "compat/nvml/abi.h"
#include "compat/quantity.h"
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

// The factors from gpuward's base units to NVML's units.
inline constexpr double kPercent = 100;
inline constexpr double kMilli = 1e3;
inline constexpr double kMicro = 1e6;
inline constexpr double kNano = 1e9;
inline constexpr double kMega = 1e-6;
inline constexpr double kKibi = 1.0 / 1024;

/// Holds the snapshot and the listed devices for the duration of one NVML call.
struct SnapshotForCall {
  /// Returns the process's client, or null if NVML is not initialised.
  static gpuward_client* SharedClient();

  /// Returns `kSuccess` if the snapshot can be used, and otherwise the NVML error that says why
  /// not.
  Return SnapshotStatus() const;

  /// Returns the GPU or MIG instance that a handle refers to, or null if that device is gone.
  const gpuward_device* FindDevice(nvml::Device handle) const;

  Snapshot snapshot{SharedClient()};
  DeviceListing listing{snapshot, IsFlat(), VendorsShown()};

 private:
  static bool IsFlat();
  static DeviceListing::VendorFilter VendorsShown();
};

/// Returns the device's NVML handle. The handle is a hash of the device's UUID, so it refers to the
/// same device in every snapshot.
nvml::Device HandleOf(const gpuward_device& device);

/// Converts a libgpuward status to the closest NVML return code.
Return ReturnFor(gpuward_status status);

/// Copies a string to the caller's buffer. An empty string is reported as `kNotSupported`.
Return CopyText(const char* text, char* buffer, unsigned size);

/// Returns when the agent read the device, in microseconds since 1970, or 0 if it never has.
nvml::Uint64 ReadTimeOf(const gpuward_device& device);

/// Returns `kSuccess` if the caller's struct exists, and has the size and the version of `Struct`.
template <typename Struct>
Return CheckVersion(const Struct* given, unsigned version = 1) {
  if (!given) return Return::kInvalidArgument;
  return given->version == nvml::VersionWord<Struct>(version) ? Return::kSuccess
                                                              : Return::kArgumentVersionMismatch;
}

/// Calls `body` with a new `SnapshotForCall`, or returns an error if there is no usable snapshot.
template <typename Body>
Return WithContext(Body body) {
  if (!SnapshotForCall::SharedClient()) return Return::kUninitialized;
  const SnapshotForCall call;
  const Return status = call.SnapshotStatus();
  return status == Return::kSuccess ? body(call) : status;
}

/// Calls `body` with the handle's device, and also with the `SnapshotForCall` if `body` accepts it.
template <typename Body>
Return WithDevice(nvml::Device handle, Body body) {
  return WithContext([&](const SnapshotForCall& call) {
    const gpuward_device* device = call.FindDevice(handle);
    if (!device || IsLost(*device)) return handle ? Return::kGpuIsLost : Return::kInvalidArgument;
    if constexpr (std::is_invocable_v<Body, const gpuward_device&>) {
      return body(*device);
    } else {
      return body(*device, call);
    }
  });
}

/// Writes to an output parameter, which the caller may have left null.
template <typename T>
Return WriteOutput(T* out, std::type_identity_t<T> value) {
  if (out) *out = value;
  return out ? Return::kSuccess : Return::kInvalidArgument;
}

/// Multiplies a reading by `scale` to get NVML's unit, rounds it, and writes it to `out`.
template <typename Number>
Return WriteReading(const gpuward_reading& reading, Number* out, double scale = 1) {
  if (reading.status != GPUWARD_OK) return ReturnFor(reading.status);
  using Limits = std::numeric_limits<std::conditional_t<std::is_enum_v<Number>, unsigned, Number>>;
  constexpr double kMax = sizeof(Number) == 8 ? 9e18 : static_cast<double>(Limits::max());
  const double value = std::clamp<double>(reading.value * scale, Limits::min(), kMax);
  return WriteOutput(out, static_cast<Number>(std::llround(value)));
}

/// Fills several outputs from one device. It stops at the first required value that is missing.
class OutputWriter {
 public:
  explicit OutputWriter(const gpuward_device& device) : device_(device) {}

  template <typename Number>
  OutputWriter& Require(Quantity quantity, Number* out, double scale = 1) {
    if (status_ == Return::kSuccess) status_ = WriteReading(quantity.ReadFrom(device_), out, scale);
    return *this;
  }

  /// Leaves `out` as it is if the value is missing.
  template <typename Number>
  OutputWriter& IfKnown(Quantity quantity, Number* out, double scale = 1) {
    if (status_ == Return::kSuccess) WriteReading(quantity.ReadFrom(device_), out, scale);
    return *this;
  }

  Return Status() const { return status_; }

 private:
  const gpuward_device& device_;
  Return status_ = Return::kSuccess;
};

/// Returns whether a caller has given a count, and an array unless that count is 0.
inline bool IsValidList(const unsigned* count, const void* items) {
  return count != nullptr && (*count == 0 || items != nullptr);
}

/// Fills a caller's array. `*count` is its capacity on entry, and the number of items on return.
template <typename Item>
class OutputList {
 public:
  OutputList(unsigned* count, Item* items) : count_(*count), items_(items, items ? *count : 0) {
    count_ = 0;
  }

  void Add(const Item& item) {
    if (count_ < items_.size()) items_[count_] = item;
    ++count_;
  }

  Return Status() const {
    return count_ <= items_.size() ? Return::kSuccess : Return::kInsufficientSize;
  }

 private:
  unsigned& count_;
  std::span<Item> items_;
};

/// Implements an NVML function that returns one number.
template <typename Number>
[[gnu::noinline]] Return GetNumber(nvml::Device handle, Quantity quantity, Number* out,
                                   double scale = 1) {
  return WithDevice(handle, [&](const gpuward_device& d) {
    return WriteReading(quantity.ReadFrom(d), out, scale);
  });
}

/// Implements an NVML function that returns two numbers, such as a current and a default mode.
template <typename Number>
[[gnu::noinline]] Return GetNumbers(nvml::Device handle, Quantity first, Number* first_out,
                                    Quantity second, Number* second_out, double scale = 1) {
  return WithDevice(handle, [&](const gpuward_device& d) {
    return OutputWriter(d)
        .Require(first, first_out, scale)
        .Require(second, second_out, scale)
        .Status();
  });
}

/// Implements an NVML function whose argument `choice` selects one of `quantities`.
template <typename Choice, typename Number>
Return GetSelectedNumber(nvml::Device handle, Choice choice,
                         std::initializer_list<Quantity> quantities, Number* out,
                         double scale = 1) {
  const auto position = static_cast<std::size_t>(choice);
  return position < quantities.size() ? GetNumber(handle, quantities.begin()[position], out, scale)
                                      : Return::kNotSupported;
}

/// Implements an NVML function that fills a struct of version 1 that has one number.
template <typename Struct, typename Number>
Return GetVersionedNumber(nvml::Device handle, Quantity quantity, Struct* out,
                          Number Struct::* member) {
  const Return status = CheckVersion(out);
  return status == Return::kSuccess ? GetNumber(handle, quantity, &(out->*member)) : status;
}

/// Implements an NVML function that returns a mode and its pending value. If the pending value is
/// not known, it is reported as equal to the current one.
template <typename Mode>
Return GetMode(nvml::Device handle, Quantity mode, Mode* current, Quantity next, Mode* pending) {
  return WithDevice(handle, [&](const gpuward_device& d) {
    return OutputWriter(d)
        .Require(mode, current)
        .Require(mode, pending)
        .IfKnown(next, pending)
        .Status();
  });
}

/// Passes `status` on, and if it is `kSuccess`, writes the part of `pci` that NVML's first two
/// versions of the struct have. A caller of their functions may have no room for the rest.
Return WriteOldPciInfo(Return status, const nvml::PciInfo& pci, nvml::PciInfo* out);

/// Implements an NVML function that returns one of `gpuward_text`'s texts.
Return GetText(nvml::Device handle, const char* key, char* text, unsigned size);

}  // namespace gpuward::compat
