// Reads one GPU round after round, each value at its own pace. For use on one thread.
#pragma once

#include <chrono>
#include <memory>
#include <utility>

#include "probe/driver.h"

namespace gpuward::probe {

class GpuReader {
 public:
  GpuReader(Driver& driver, int ordinal) : driver_(driver), ordinal_(ordinal) {}

  wire::GpuReply Identify();

  /// `now` is the time since boot. An `attended` GPU is glanced at even if it has no process.
  wire::GpuReply Read(Collectors disabled, std::chrono::nanoseconds now, bool attended = false);

  void ReadEverythingNext() { next_due_ = {}; }

  /// How often `Attend` is to be called until the next round. None if it need not be.
  std::optional<std::chrono::milliseconds> Pause() const;
  void Attend(std::chrono::nanoseconds now);

  /// Those that any call has found since the last time.
  std::vector<Xid> TakeXids() { return std::exchange(xids_, {}); }
  std::vector<int> TakeNewcomers() { return glances_.TakeNewcomers(); }
  bool HasGlimpses() const { return glances_.HasGlimpses(); }

 private:
  void CollectXids(std::chrono::nanoseconds now);
  Pace SlowestDue(std::chrono::nanoseconds now);

  Driver& driver_;
  int ordinal_;
  std::unique_ptr<Device> device_;
  std::optional<Collectors> disabled_;  // None until the device has been read.
  std::string uuid_;
  Sample sample_;
  bool in_use_ = false;
  Glances glances_;
  std::vector<Xid> xids_;
  std::chrono::nanoseconds xids_due_{};
  std::array<std::chrono::nanoseconds, kWords<Pace>.size()> next_due_{};
};

}  // namespace gpuward::probe
