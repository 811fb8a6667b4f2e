// Keeps the series of one running job or command on one node, runs the rules over them, and writes
// what they find into the job's summary. It does no I/O, reads no clock, and is used by one thread.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "usage/diagnosis/rules.h"
#include "usage/meter.h"

namespace gpuward {

/// How a job is tied to a device.
enum class DeviceTie : std::uint8_t {
  kAssigned,     ///< The job was given the device, and holds it even without a process there.
  kByProcess,    ///< The device is the job's once one of its processes has been on it.
  kWholeDevice,  ///< The device's processes may be the job's or anybody else's.
};

class JobAnalysis {
 public:
  explicit JobAnalysis(TimeScales scales) : scales_(scales) {}

  const TimeScales& Scales() const { return scales_; }

  /// Call this first for a job that an earlier agent has recorded, so that a hang does not end with
  /// the agent's restart.
  void Resume(const UsageSummary& stored);

  /// Adds one round of one device. `charged` is what `Charge` returned for it.
  void Add(const DeviceInterval& device, const Interval& charged, const Attribution& attribution,
           DeviceTie tie);
  /// Does the same with readings that are already in the form of a point.
  void Add(const JobGpu& gpu, const ActivityPoint& readings);

  /// Tells the analysis which GPUs and partitions the job has now. A pod can give up a device.
  void SetDevices(std::span<const std::string> uuids);

  /// Adds the load of the job's processes in the time up to `now`, also to the summary's totals.
  void AddLoad(UsageSummary& summary, const ProcessLoad& load, WallTime now);

  /// Returns the start time of each of the job's processes that is on its devices now, by PID.
  std::map<std::uint32_t, std::chrono::nanoseconds> Processes() const;
  /// Names the devices by the ranks of their processes. The key is the PID.
  void SetRanks(const std::map<std::uint32_t, int>& ranks);

  /// Returns what the rules that compare GPUs need. The caller fills in which job it is.
  JobActivity Activity(WallTime now) const;

  /// Brings the summary's diagnoses up to the summary's end, and counts stuck time as idle.
  /// `verdict` is what `CompareGpus` has found across all the job's nodes. Without one, the GPUs of
  /// this node are compared.
  void Evaluate(UsageSummary& summary, const std::optional<std::vector<Diagnosis>>& verdict = {});

 private:
  /// What is known about a device apart from its series.
  struct DeviceFacts {
    UsedDevice use;
    std::vector<Process> processes = {};  // The job's own, in the latest round.
    WallTime counted_as_idle_until = {};
    bool is_given_up = false;
  };

  /// Returns the number of series if the device has none.
  std::size_t PositionOf(const JobGpu& gpu) const;
  JobTotals TotalsOf(const UsageSummary& summary) const;
  void CountAsIdle(UsageSummary& summary, WallTime since);

  TimeScales scales_;
  // These two have an item for each device, in the same order.
  std::vector<DeviceSeries> series_;
  std::vector<DeviceFacts> facts_;
  std::deque<HostPoint> host_;
  WallTime host_progress_at_;
  UsageSummary stuck_before_restart_;  // It is empty after the first evaluation.
  double unrecorded_seconds_ = 0;  // The time that the summary's `examined_seconds` still lacks.
};

}  // namespace gpuward
