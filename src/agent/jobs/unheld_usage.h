// Books the GPU time and energy that no job is charged for: the use by processes outside any job,
// and the capacity that is free, out of service or unobserved. A job's own use is booked when the
// job is saved. It does no I/O, reads no clock, and is used by one thread.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "agent/history/summary_builder.h"
#include "usage/daily_usage.h"

namespace gpuward::agent {

class UnheldUsage {
 public:
  /// `booked_until` is the moment that an earlier agent's bookings reach, if there was one.
  explicit UnheldUsage(std::optional<BookedUntil> booked_until)
      : booked_until_(std::move(booked_until)) {}

  /// The GPUs of a drained node are out of service, and not free.
  void SetDrained(bool drained) { drained_ = drained; }

  /// Books the time since the last call. `intervals` are those that the `running` jobs are charged
  /// from, and `boot_id` is the machine's.
  void Book(const Node& node, std::span<const DeviceInterval> intervals,
            std::span<const Job> running, const std::string& boot_id);

  /// Corrects the unobserved time if the job did not end at the moment that the bookings reach,
  /// which happens if it ended while no agent was watching. Call it before the next `Book`.
  void BookEndOf(const Job& job, const Node& node);

  /// Returns what has been booked since the last call.
  UsageBookings Take() { return std::exchange(bookings_, {}); }
  const std::optional<BookedUntil>& Progress() const { return booked_until_; }

 private:
  /// From this time since boot, a GPU's capacity has been booked as this kind.
  struct CapacityChange {
    std::chrono::nanoseconds at;
    UsageKind kind;
  };

  /// Returns the entry for a GPU's time while nobody uses the GPU.
  UsageOwner CapacityOf(const Gpu& gpu, bool observed) const;
  void BookCapacity(const Node& node, std::span<const Job> running, const std::string& boot_id);
  void BookProcesses(const DeviceInterval& device, std::span<const Job> running);
  /// Takes `gpu_seconds` out of the entries in which the interval's time was booked as capacity.
  void TakeFromCapacity(const DeviceInterval& device, double gpu_seconds);

  std::map<std::string, std::vector<CapacityChange>> capacity_changes_;  // The last few, by UUID.
  std::optional<BookedUntil> booked_until_;
  bool resuming_ = true;
  bool drained_ = false;
  UsageBookings bookings_;
};

}  // namespace gpuward::agent
