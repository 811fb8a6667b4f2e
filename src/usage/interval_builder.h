// Turns a run of snapshots into slices of time.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/device_ref.h"
#include "model/node.h"
#include "usage/summary.h"

namespace gpuward {

/// Below this utilization a GPU counts as idle.
inline constexpr double kIdleBelow = 0.01;

/// A partition's share of its GPU's compute. Energy is divided among only those that exist.
double SizeOf(DeviceRef device);

/// The part of a slice's energy that one process used.
struct EnergyShare {
  Process process;
  double fraction = 0;
  unsigned split_methods =
      0;  ///< A bit for each `SplitMethod` that set it apart from other processes.
};

/// A slice with what it is of. It refers to the node that it was cut from.
struct DeviceInterval : DeviceRef {
  /// A stretch of the slice in which the device's processes and their memory did not change.
  struct Period {
    WallTime start;
    WallTime end;
    WallTime seen_at;  ///< The time of the round or the glimpse that showed this state.
    std::vector<Process> processes = {};
    std::optional<double> memory_used_bytes = {};
  };

  /// The period's share of the slice's time.
  double WeightOf(const Period& period) const;
  /// What falls between two times, which must overlap it.
  DeviceInterval Part(WallTime from, WallTime to) const;

  Interval interval;
  std::optional<GapCause> gap = {};  ///< Set if the slice has no readings, and at most its energy.
  std::vector<Period> periods = {};  ///< In order. Together they cover the slice.

  // `DivideEnergy` or a `ProcessEnergyReader` fills these in.
  std::vector<EnergyShare> shares = {};
  double idle_fraction = 0;  ///< Of the energy, the part that was used with no process there.
};

/// What the next slice of a GPU starts from.
struct LastRound {
  std::string gpu_uuid;
  std::chrono::nanoseconds read_at{};  ///< Since boot.
  std::optional<double> energy_joules = {};
  std::vector<Process> processes = {};
  /// Memory in use by the partition's UUID, which is empty for the whole GPU.
  std::map<std::string, std::optional<double>> memory_used_bytes = {};
};

/// A slicer's state, from which another can go on during the same boot.
struct LastRounds {
  std::string boot_id = {};
  std::vector<LastRound> gpus = {};
};

class IntervalBuilder {
 public:
  /// A longer gap gets no energy, because history has closed the minute in which it began.
  static constexpr std::chrono::hours kLongestMeteredGap{12};

  /// `resumed` are the last rounds of an agent that has ended.
  explicit IntervalBuilder(std::vector<LastRound> resumed = {});

  /// A slice for each GPU that has been read again, and for each of its partitions. Time in which a
  /// GPU gave no readings is one slice too, which has only the energy that its counter shows.
  std::vector<DeviceInterval> Take(const Node& node);

  /// By UUID, the GPUs whose readings have stopped, each with its gap so far. `node` is the last
  /// that was taken.
  std::map<std::string, Gap> OpenGaps(const Node& node) const;

  std::vector<LastRound> State() const;
  /// Whether the two would cut the same slices from now on.
  bool IsInStepWith(const IntervalBuilder& other) const;

 private:
  struct Track {
    LastRound last;
    std::optional<GapCause> gap = {};  // Set if readings have stopped since that round.
  };

  void NoteGaps(const Node& node);
  static void Cut(const Node& node, const Gpu& gpu, const Track& track,
                  std::vector<DeviceInterval>& intervals);

  std::map<std::string, Track> tracks_;  // By the GPU's UUID.
  std::optional<std::chrono::nanoseconds> taken_at_;
  int agent_pid_ = 0;
};

}  // namespace gpuward
