// What reading any DRM card involves: noticing that it has gone, leaving it alone while it sleeps
// or is about to, its PCI side and its processes. A vendor adds the sensors.
#pragma once

#include <initializer_list>
#include <string>

#include "probe/driver.h"
#include "probe/drm/card.h"
#include "probe/drm/client_tracker.h"
#include "probe/drm/read_pause.h"

namespace gpuward::probe::drm {

/// What a card's driver hands to its device.
struct CardContext {
  Card card;
  Identity identity;
  const std::string& sysroot;
  DescriptorScanner& scanner;
};

class CardDevice : public VendorDevice {
 public:
  const Identity& Identify() const final { return identity_; }
  std::expected<void, Fault> Read(const RoundPlan& round, Sample& sample) final;
  bool AwaitsSecondSample() const final { return awaits_second_sample_; }

 protected:
  explicit CardDevice(CardContext context);

  /// Called in every round, so it must not wake the GPU. Lays out `sample.partitions`, if any.
  virtual PartitionNodes FindPartitions(const RoundPlan&, Sample&) { return {}; }

  /// Likewise. Adds those that are no DRM clients.
  virtual void AddProcesses(ClientActivity&, Sample&) {}

  /// Called only while the GPU is awake. The first call, and each after a sleep, has all paces due.
  virtual void ReadSensors(const RoundPlan& round, const ClientActivity& use, Sample& sample) = 0;

  /// Closes whatever keeps the GPU awake, and forgets the counts that rates start from.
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
  Pace overdue_ = Pace::kRare;  // The slowest pace that came up while the GPU was left alone.
  std::optional<std::chrono::nanoseconds> read_at_;
};

/// An empty value removes it.
void SetAttribute(Sample& sample, std::string_view key, std::string value);

/// Replaces the note on these metrics. Empty text removes it.
void SetNote(Sample& sample, std::vector<Metric> metrics, std::string text);

/// What it takes to see the processes that are out of sight. Empty if none are.
std::string_view CoverageHint(ScanCoverage coverage);

}  // namespace gpuward::probe::drm
