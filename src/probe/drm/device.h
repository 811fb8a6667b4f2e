// What reading any DRM card involves: noticing that it has gone, leaving it alone while it sleeps
// or is about to, its PCI side and its processes. A vendor adds the sensors.
#pragma once

#include <initializer_list>
#include <string>

#include "probe/driver.h"
#include "probe/drm/card.h"
#include "probe/drm/clients.h"
#include "probe/drm/rest.h"

namespace gpuward::probe::drm {

/// What a card's driver hands to its device.
struct Opening {
  Card card;
  Identity identity;
  const std::string& sysroot;
  Holders& holders;
};

class CardDevice : public Device {
 public:
  const Identity& Identify() const final { return identity_; }
  std::expected<void, Fault> Read(const Round& round, Sample& sample) final;
  bool AwaitsSecondSample() const final { return awaits_second_sample_; }

 protected:
  explicit CardDevice(Opening opening);

  /// Called in every round, so it must not wake the GPU. Lays out `sample.partitions`, if any.
  virtual PartitionNodes FindPartitions(const Round&, Sample&) { return {}; }

  /// Likewise. Adds those that are no DRM clients.
  virtual void AddProcesses(ClientUse&, Sample&) {}

  /// Called only while the GPU is awake. The first call, and each after a sleep, has all paces due.
  virtual void ReadSensors(const Round& round, const ClientUse& use, Sample& sample) = 0;

  /// Closes whatever keeps the GPU awake, and forgets the counts that rates start from.
  virtual void LetGo() = 0;

  bool IsResting() const { return rest_.HasBegun(); }
  const Card& TheCard() const { return card_; }
  const std::string& Sysroot() const { return sysroot_; }

 private:
  ClientUse ReadProcesses(const Round& round, bool may_wake, Sample& sample);
  static void CountProcesses(const Round& round, ClientUse use, Sample& sample);
  void Describe(const Round& round, Sample& sample) const;
  void ReadAwake(Round round, const ClientUse& use, Sample& sample);
  void ShowSuspended(const Round& round, Sample& sample);

  Card card_;
  Identity identity_;
  const std::string& sysroot_;
  Clients clients_;
  Rest rest_;
  bool awaits_second_sample_ = false;
  Pace overdue_ = Pace::kRare;  // The slowest pace that came up while the GPU was left alone.
  std::optional<std::chrono::nanoseconds> read_at_;
};

/// An empty value removes it.
void SetAttribute(Sample& sample, std::string_view key, std::string value);

/// Replaces the note on these metrics. Empty text removes it.
void SetNote(Sample& sample, std::vector<Metric> metrics, std::string text);

/// What it takes to see the processes that are out of sight. Empty if none are.
std::string_view CureFor(Sight sight);

}  // namespace gpuward::probe::drm
