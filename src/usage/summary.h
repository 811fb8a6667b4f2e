// The summary of GPU use that `gpuward stats`, `gpuward run` and `gpuward job show` report. Stored
// records hold the numbers of these enums, so add new values only at the end of an enum.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/diagnosis.h"
#include "model/event.h"
#include "usage/timeline.h"
#include "usage/usage.h"

namespace gpuward {

/// How a GPU's energy was divided: among partitions by their size, or among processes by their
/// utilization, by their memory or in equal parts.
enum class SplitMethod : std::uint8_t { kSize, kUtilization, kMemory, kEqual };
constexpr auto EnumNamesOf(SplitMethod) {
  return NameList("size", "utilization", "memory", "equal_parts");
}
constexpr unsigned BitOf(SplitMethod method) { return 1U << static_cast<unsigned>(method); }

/// One device's entry in a summary: which device it is, and how much it was used. The entry copies
/// the device's names, because a summary can outlive the device.
struct UsageAccount {
  bool Has(SplitMethod method) const { return (split_methods & BitOf(method)) != 0; }
  void AddSplitMethod(SplitMethod method) { split_methods |= BitOf(method); }

  std::string gpu_uuid;
  std::string partition_uuid = {};  ///< Empty for the whole GPU.
  std::optional<int> index = {};
  std::string name = {};  ///< The GPU's model name.
  std::string profile = {};
  double size = 1;  ///< The fraction of the GPU that the device makes up.
  Usage usage = {};
  /// Whether the memory and utilization count only the measured processes, and not the whole
  /// device.
  bool by_process = false;
  double shared_seconds = 0;   ///< How long somebody else was using the device too.
  unsigned split_methods = 0;  ///< A bit for each `SplitMethod` that was used.
  std::optional<int> gpu_instance = {};
  std::string serial = {};  ///< The GPU's serial number.
  // The remaining members are set only for a job.
  double absent_seconds = 0;  ///< How much of the job's time the job did not hold this device.
  /// How much of the time that the job held the device is charged to the device's other holders.
  double others_seconds = 0;
  Timeline timeline = {};
};

/// Why a device had no readings for a time.
enum class GapCause : std::uint8_t {
  kNoAgent,
  kPaused,  ///< The agent or `gpuward run` was stopped, or the node slept.
  kDetached,
  kNoReadings,
};
constexpr auto EnumNamesOf(GapCause) {
  return NameList("no_agent", "paused", "detached", "no_readings");
}

/// A time for which a device has no readings. The energy used in a gap is still counted, if the
/// GPU's energy counter kept running.
struct Gap {
  WallTime start;
  WallTime end;
  GapCause cause = GapCause::kNoAgent;
};

/// What a job or a command has done with the node's CPUs.
struct CpuUsage {
  double seconds = 0;  ///< How long the CPU use was measured. If this is 0, nothing is known.
  double cpu_seconds = 0;
  std::optional<double> limit_cores = {};  ///< How many CPUs it was allowed to keep busy.
  // How long its cgroup was throttled, and how long some of its processes waited for I/O.
  std::optional<double> throttled_seconds = {};
  std::optional<double> io_wait_seconds = {};
};

/// What a job, a command or a whole node did with its devices from `start` to `end`.
struct UsageSummary {
  WallTime start = {};
  WallTime end = {};
  double seconds = 0;  ///< The elapsed time. It is not `end - start` if the clock was stepped.
  std::vector<UsageAccount> accounts = {};  ///< Each GPU is followed by its partitions.
  std::vector<Event> faults = {};           ///< The `kMaxFaults` most severe faults, oldest first.
  std::int64_t fault_count = 0;             ///< The count includes the faults that are not listed.
  std::vector<Gap> gaps = {};
  bool faults_unknown = false;  ///< Events could not be read, so there may be more faults.
  // These two are set only for a job or a command.
  CpuUsage cpu = {};
  JobDiagnoses diagnoses = {};

  static constexpr std::size_t kMaxFaults = 20;
  static constexpr std::size_t kMaxGaps = 50;
};

/// Inserts the gap in order of time. A gap that overlaps an existing gap is merged into the
/// existing gap, which keeps its cause.
void AddGap(UsageSummary& summary, Gap gap);

/// The time step of a series. `kFull` has one point for each round.
enum class Resolution : std::uint8_t { kFull, kMinute, kHour, kDay };
constexpr auto EnumNamesOf(Resolution) { return NameList("full", "minute", "hour", "day"); }

/// One device's use over time, with a point for each time step that has readings, oldest first.
struct UsageSeries {
  UsageAccount account;
  std::vector<Usage> points = {};
};

}  // namespace gpuward
