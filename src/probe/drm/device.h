// The part of reading a DRM card that all vendors share: noticing that the card is gone, not
// reading it while it is suspended or about to be, and reading its PCI link and processes. Only the
// GPU's own thread may use a device.
#pragma once

#include <initializer_list>
#include <string>

#include "probe/driver.h"
#include "probe/drm/card.h"
#include "probe/drm/client_tracker.h"
#include "probe/drm/read_pause.h"

namespace gpuward::probe::drm {

/// The data that a `CardDriver` passes to a new `CardDevice`.
struct CardContext {
  Card card;
  Identity identity;
  const std::string& sysroot;
  DescriptorScanner& scanner;
};

/// The base class of a DRM GPU. Each vendor's subclass adds the sensors.
class CardDevice : public VendorDevice {
 public:
  const Identity& Identify() const final { return identity_; }
  std::expected<void, GpuFault> Read(const RoundPlan& round, Sample& sample) final;
  bool AwaitsSecondSample() const final { return awaits_second_sample_; }

 protected:
  explicit CardDevice(CardContext context);

  /// Updates `sample.partitions`, and returns their render nodes. This is called in every round, so
  /// it must not wake the GPU.
  virtual PartitionNodes FindPartitions(const RoundPlan&, Sample&) { return {}; }

  /// Adds the processes that are not DRM clients. This must not wake the GPU either.
  virtual void AddProcesses(ClientActivity&, Sample&) {}

  /// Reads the vendor's metrics that are due. This is called only while the GPU is awake. The
  /// metrics of every pace are due in the first call, and in the first call after the GPU was
  /// suspended.
  virtual void ReadSensors(const RoundPlan& round, const ClientActivity& use, Sample& sample) = 0;

  /// Closes whatever keeps the GPU awake, and forgets the counter values that rates are based on.
  virtual void ReleaseGpu() = 0;

  bool IsPaused() const { return pause_.HasBegun(); }
  const Card& TheCard() const { return card_; }
  const std::string& Sysroot() const { return sysroot_; }

 private:
  ClientActivity ReadProcesses(const RoundPlan& round, bool may_wake, Sample& sample);
  static void CountProcesses(const RoundPlan& round, ClientActivity use, Sample& sample);
  void Describe(const RoundPlan& round, Sample& sample) const;
  void ReadAwake(RoundPlan round, const ClientActivity& use, Sample& sample);
  void ShowSuspended(const RoundPlan& round, Sample& sample);

  Card card_;
  Identity identity_;
  const std::string& sysroot_;
  ClientTracker clients_;
  ReadPause pause_;
  bool awaits_second_sample_ = false;
  // The slowest pace that became due while the GPU was not being read.
  ReadPace overdue_ = ReadPace::kEveryMinute;
  std::optional<std::chrono::nanoseconds> read_at_;
};

/// Sets an attribute. An empty value removes the attribute.
void SetAttribute(Sample& sample, std::string_view key, std::string value);

/// Replaces the note on these metrics. Empty text removes the note.
void SetNote(Sample& sample, std::vector<Metric> metrics, std::string text);

/// Returns advice on how to make hidden processes visible, or empty text if no process is hidden.
std::string_view CoverageHint(ScanCoverage coverage);

}  // namespace gpuward::probe::drm
