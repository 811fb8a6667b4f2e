// Turns a sequence of snapshots into intervals, each of which covers one device from one round to
// the next. All accounting of GPU use starts from these intervals.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/device_ref.h"
#include "model/node.h"
#include "usage/summary.h"

namespace gpuward {

/// Below this utilization, which is a ratio from 0 to 1, a GPU counts as idle.
inline constexpr double kIdleUtilizationThreshold = 0.01;

/// Returns the fraction of its GPU's compute capacity that a device has, which is 1 for a whole
/// GPU. A partition's share of energy can be larger, because unused capacity is charged no energy.
double FractionOfGpu(DeviceRef device);

/// The fraction of an interval's energy that one process used.
struct EnergyShare {
  Process process;
  double fraction = 0;
  /// A bit for each `SplitMethod` that was used to divide energy between this process and others.
  unsigned split_methods = 0;
};

/// A device together with one interval of its use, and the processes that ran in that interval. It
/// points into the `Node` from which it was built, and must not outlive that `Node`.
struct DeviceInterval : DeviceRef {
  /// A part of the interval in which the device's processes and their memory did not change.
  struct Period {
    WallTime start;
    WallTime end;
    WallTime seen_at;  ///< The time of the round or the memory sample that showed this state.
    std::vector<Process> processes = {};
    std::optional<double> memory_used_bytes = {};
  };

  /// Returns the period's length as a fraction of the interval's length.
  double WeightOf(const Period& period) const;
  /// Returns the part of the interval between two times. The range must overlap the interval.
  DeviceInterval Part(WallTime from, WallTime to) const;

  Interval interval;
  std::optional<GapCause> gap = {};  ///< Set if the interval has no readings.
  std::vector<Period> periods = {};  ///< The periods cover the whole interval, in order.

  // `DivideEnergy` or a `ProcessEnergyReader` fills these in.
  std::vector<EnergyShare> shares = {};
  double idle_fraction = 0;  ///< The fraction of the energy that was used while no process ran.
};

/// The values from a GPU's latest round, at which the GPU's next interval starts.
struct LastRound {
  std::string gpu_uuid;
  std::chrono::nanoseconds read_at{};  ///< The time since boot.
  std::optional<double> energy_joules = {};
  std::vector<Process> processes = {};
  /// The key is a partition's UUID, or an empty string for the whole GPU.
  std::map<std::string, std::optional<double>> memory_used_bytes = {};
};

/// The saved state of an `IntervalBuilder`, from which a restarted agent resumes in the same boot.
struct LastRounds {
  std::string boot_id = {};
  std::vector<LastRound> gpus = {};
};

/// Remembers each GPU's latest round, and builds the intervals up to each new snapshot. Use a
/// builder from one thread.
class IntervalBuilder {
 public:
  /// The longest gap in the readings whose energy is still counted. History can no longer add to
  /// the minute in which a longer gap began.
  static constexpr std::chrono::hours kMaxMeteredGap{12};

  /// `resumed` are the last rounds of an agent that has ended.
  explicit IntervalBuilder(std::vector<LastRound> resumed = {});

  /// Returns an interval for each GPU that has a new round in this snapshot, followed by an
  /// interval for each of that GPU's partitions. A gap in a GPU's readings becomes one interval
  /// when the readings resume, and that interval has only the energy that the GPU's counter shows.
  std::vector<DeviceInterval> BuildIntervals(const Node& node);

  /// Returns the gap so far of each GPU whose readings have stopped, by UUID. `node` must be the
  /// snapshot that the builder saw last.
  std::map<std::string, Gap> OpenGaps(const Node& node) const;

  std::vector<LastRound> SaveState() const;
  /// Whether the two builders would build the same intervals from now on.
  bool IsInStepWith(const IntervalBuilder& other) const;

 private:
  struct GpuState {
    LastRound last;
    std::optional<GapCause> gap = {};  // Set if readings have stopped since that round.
  };

  void DetectGaps(const Node& node);
  static void AppendIntervals(const Node& node, const Gpu& gpu, const GpuState& state,
                              std::vector<DeviceInterval>& intervals);

  std::map<std::string, GpuState> states_;  // By the GPU's UUID.
  std::optional<std::chrono::nanoseconds> taken_at_;
  int agent_pid_ = 0;
};

}  // namespace gpuward
