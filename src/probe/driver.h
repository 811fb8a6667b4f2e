// All that the probe knows about a vendor.
//
// Each `VendorDevice` lives and is called on a thread of its own, and `VendorDriver` is called from all of
// them. Any call may block for ever or crash: the agent deals with both, so drivers need not.
#pragma once

#include <atomic>
#include <chrono>
#include <expected>
#include <memory>

#include "model/catalogue/catalogue.h"
#include "model/node.h"
#include "probe/fast_samples.h"
#include "wire/probe/messages.h"

namespace gpuward::probe {

using wire::Fault;
using wire::FaultKind;

/// What is to be read this time. A driver makes no call for anything else.
struct RoundPlan {
  bool Enabled(Collector collector) const { return !disabled.Has(collector); }
  bool Due(Collector collector, Pace pace) const { return Enabled(collector) && pace <= slowest; }
  bool Due(Metric metric) const { return Due(InfoOf(metric).collector, InfoOf(metric).pace); }

  /// Stores what `read` gives, calling it only if the metric is due.
  template <typename Reader>
  void Read(Readings& readings, Metric metric, Reader read) const {
    if (Due(metric)) readings[metric] = read();
  }

  /// Readings as they are before anything is read: disabled, or else not supported.
  Readings Blank() const;

  Collectors disabled;
  Pace slowest = Pace::kRare;  ///< Everything of this pace or a faster one is due.
};

class VendorDevice {
 public:
  virtual ~VendorDevice() = default;

  /// The UUID is empty if the GPU has none.
  virtual const Identity& Identify() const = 0;

  /// Updates what is due in `sample`, which holds what the round before left there. A rate that
  /// waits for its second sample is `stale`. `read_at` is the round's start, and is set back by a
  /// device that keeps older values. After a fault the device is destroyed.
  virtual std::expected<void, Fault> Read(const RoundPlan& round, Sample& sample) = 0;

  /// Whether the last round left a rate to come that is no reading, such as a process's load.
  virtual bool AwaitsSecondSample() const { return false; }

  /// Called ten times a second while the GPU is in use, so it makes only the cheapest calls.
  /// `sample` is the last round's. A fault is left for the next round to find.
  virtual void TakeFastSample(const RoundPlan& /*round*/, const Sample& /*sample*/, FastSamples& /*glances*/) {}

  /// Whether `TakeXids` may ever give any.
  virtual bool WatchesXids() const { return false; }
  /// Those raised since the last call, without their GPU and time. Never waits.
  virtual std::vector<Xid> TakeXids() { return {}; }
};

class VendorDriver {
 public:
  struct GpuList {
    DriverStatus status;
    int count = 0;
    std::string fingerprint = {};  ///< Changes if one GPU takes the place of another.

    bool operator==(const GpuList&) const = default;
  };

  virtual ~VendorDriver() = default;

  /// Loads the driver on the first call. Nothing else is called until it has given `ok`.
  virtual GpuList ListGpus() = 0;

  /// Reads the GPU's identity and nothing more.
  virtual std::expected<std::unique_ptr<VendorDevice>, Fault> Open(int ordinal) = 0;

  /// Where the driver does not know, the agent works it out from sysfs.
  virtual PcieDistance DistanceBetween(int /*ordinal*/, int /*peer*/) {
    return PcieDistance::kUnknown;
  }
};

/// For a GPU that has no UUID: its PCI IDs and address in the shape of one, stable for as long as
/// the card keeps its slot.
std::string UuidFromPci(const Identity& identity);

/// Drivers call this whenever a call into the vendor's code returns. It tells slow from hung.
void NoteProgress();

/// Has `NoteProgress` on this thread store the time there.
void SetProgressTimestamp(std::atomic<std::chrono::steady_clock::time_point>* time);

}  // namespace gpuward::probe
