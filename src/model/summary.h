// What `stats`, `run` and `job show` report.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/event.h"
#include "model/usage.h"

namespace gpuward {

/// How a GPU's energy was divided. Stored records hold these numbers: append only.
enum class Division : std::uint8_t { kSize, kUtilization, kMemory, kEqual };
constexpr auto WordsOf(Division) { return Words("size", "utilization", "memory", "equal_parts"); }

/// The use of one GPU or partition.
struct Account {
  bool Has(Division division) const { return (divisions >> static_cast<int>(division) & 1) != 0; }
  void Note(Division division) { divisions |= 1U << static_cast<int>(division); }

  std::string gpu_uuid;
  std::string partition_uuid = {};  ///< Empty for the whole GPU.
  std::optional<int> index = {};
  std::string name = {};  ///< The GPU's.
  std::string profile = {};
  double size = 1;  ///< Its share of the GPU.
  Usage usage = {};
  bool by_process = false;    ///< Memory and utilization are of some of its processes only.
  double shared_seconds = 0;  ///< In which others used it too.
  unsigned divisions = 0;
  std::optional<int> gpu_instance = {};
};

/// Time of which nothing is known, because no agent ran.
struct Gap {
  WallTime start;
  WallTime end;
};

struct Summary {
  WallTime start = {};
  WallTime end = {};
  double seconds = 0;  ///< Differs from the time between those two if the clock was set meanwhile.
  std::vector<Account> accounts = {};  ///< A GPU's partitions follow it.
  std::vector<Event> faults = {};      ///< The first `kMostFaults`.
  std::int64_t fault_count = 0;
  std::vector<Gap> gaps = {};

  static constexpr std::size_t kMostFaults = 20;
};

/// The name of a series's step.
enum class Resolution : std::uint8_t { kFull, kMinute, kHour, kDay };
constexpr auto WordsOf(Resolution) { return Words("full", "minute", "hour", "day"); }

/// One point for each step that has readings, in order.
struct Series {
  Account account;
  std::vector<Usage> points = {};
};

}  // namespace gpuward
