// What `stats`, `run` and `job show` report.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/event.h"
#include "usage/usage.h"

namespace gpuward {

/// How a GPU's energy was divided. Stored records hold these numbers: append only.
enum class SplitMethod : std::uint8_t { kSize, kUtilization, kMemory, kEqual };
constexpr auto WordsOf(SplitMethod) {
  return Words("size", "utilization", "memory", "equal_parts");
}
constexpr unsigned BitOf(SplitMethod method) { return 1U << static_cast<unsigned>(method); }

/// The use of one GPU or partition.
struct UsageAccount {
  bool Has(SplitMethod method) const { return (split_methods & BitOf(method)) != 0; }
  void AddSplitMethod(SplitMethod method) { split_methods |= BitOf(method); }

  std::string gpu_uuid;
  std::string partition_uuid = {};  ///< Empty for the whole GPU.
  std::optional<int> index = {};
  std::string name = {};  ///< The GPU's.
  std::string profile = {};
  double size = 1;  ///< Its share of the GPU.
  Usage usage = {};
  bool by_process = false;    ///< Memory and utilization are of some of its processes only.
  double shared_seconds = 0;  ///< In which others used it too.
  unsigned split_methods = 0;
  std::optional<int> gpu_instance = {};
  std::string serial = {};  ///< The GPU's.
};

/// Stored records hold these numbers: append only.
enum class GapCause : std::uint8_t {
  kNoAgent,
  kPaused,  ///< The agent or `gpuward run` was stopped, or the node slept.
  kDetached,
  kNoReadings,
};
constexpr auto WordsOf(GapCause) { return Words("no_agent", "paused", "detached", "no_readings"); }

/// Time in which a device gave no readings. Its energy counts if the GPU's counter kept counting.
struct Gap {
  WallTime start;
  WallTime end;
  GapCause cause = GapCause::kNoAgent;
};

struct UsageSummary {
  WallTime start = {};
  WallTime end = {};
  double seconds = 0;  ///< Differs from the time between those two if the clock was set meanwhile.
  std::vector<UsageAccount> accounts = {};  ///< A GPU's partitions follow it.
  std::vector<Event> faults = {};           ///< The worst `kMaxFaults`, in order of time.
  std::int64_t fault_count = 0;
  std::vector<Gap> gaps = {};
  bool faults_unknown = false;  ///< Events could not be read, so there may be more.

  static constexpr std::size_t kMaxFaults = 20;
  static constexpr std::size_t kMaxGaps = 50;
};

/// Keeps the gaps in order. Gaps that overlap become one, with the cause of the one already there.
void AddGap(UsageSummary& summary, Gap gap);

/// The name of a series's step.
enum class Resolution : std::uint8_t { kFull, kMinute, kHour, kDay };
constexpr auto WordsOf(Resolution) { return Words("full", "minute", "hour", "day"); }

/// One point for each step that has readings, in order.
struct Series {
  UsageAccount account;
  std::vector<Usage> points = {};
};

}  // namespace gpuward
