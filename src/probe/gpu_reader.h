// Reads one GPU round after round, each value at its own pace. For use on one thread.
#pragma once

#include <chrono>
#include <memory>
#include <utility>

#include "probe/driver.h"

namespace gpuward::probe {

class GpuReader {
 public:
  GpuReader(VendorDriver& driver, int ordinal) : driver_(driver), ordinal_(ordinal) {}

  wire::GpuReply Identify();

  /// `now` is the time since boot. An `fast_sampling` GPU is glanced at even if it has no process.
  wire::GpuReply Read(Collectors disabled, std::chrono::nanoseconds now, bool fast_sampling = false);

  void ReadEverythingNext() { next_due_ = {}; }

  /// How often `PollBetweenRounds` is to be called until the next round. None if it need not be.
  std::optional<std::chrono::milliseconds> PollPeriod() const;
  void PollBetweenRounds(std::chrono::nanoseconds now);

  /// Those that any call has found since the last time.
  std::vector<Xid> TakeXids() { return std::exchange(xids_, {}); }
  std::vector<int> TakeNewPids() { return fast_samples_.TakeNewPids(); }
  bool HasMemoryChanged() const { return fast_samples_.HasMemoryChanged(); }

 private:
  void CollectXids(std::chrono::nanoseconds now);
  Pace SlowestDue(std::chrono::nanoseconds now);

  VendorDriver& driver_;
  int ordinal_;
  std::unique_ptr<VendorDevice> device_;
  std::optional<Collectors> disabled_;  // None until the device has been read.
  std::string uuid_;
  Sample sample_;
  bool in_use_ = false;
  FastSamples fast_samples_;
  std::vector<Xid> xids_;
  std::chrono::nanoseconds xids_due_{};
  std::array<std::chrono::nanoseconds, kWords<Pace>.size()> next_due_{};
};

}  // namespace gpuward::probe
