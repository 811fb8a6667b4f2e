// GPU time and energy, booked by owner and by UTC day. Usage reports add up these entries and never
// read the jobs. Stored records hold the numbers of these enums, so add new values only at the end.
#pragma once

#include <array>
#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "usage/job.h"

namespace gpuward {

/// A UTC day, as the number of days since 1970.
using Day = std::int64_t;

inline Day DayOf(WallTime time) {
  return std::chrono::floor<std::chrono::days>(time.time_since_epoch()).count();
}
inline WallTime StartOf(Day day) { return WallTime(std::chrono::days(day)); }

/// What became of some of a GPU's time. Each moment of each GPU is booked as exactly one of these.
enum class UsageKind : std::uint8_t {
  kUsed,  ///< A job held the GPU, or a process was on it.
  kFree,
  kOutOfService,  ///< The GPU was faulty or under test, or its node was drained or switched off.
  kUnobserved,    ///< The node was running, and its agent was not.
};
constexpr auto EnumNamesOf(UsageKind) {
  return NameList("used", "free", "out_of_service", "unobserved");
}

/// Whom an entry is booked to. An entry that is not `kUsed` has only the kind and the model.
struct UsageOwner {
  UsageKind kind = UsageKind::kUsed;
  std::uint32_t uid = kNoUid;
  std::string user = {};
  std::string account = {};
  std::string pod_namespace = {};
  std::string model = {};  ///< The GPU's model name.

  auto operator<=>(const UsageOwner&) const = default;
};

/// Sums from which every column of a usage report follows. The times are GPU-seconds, so a second
/// on half of a GPU counts as half a second.
struct UsageAmounts {
  void Add(const UsageAmounts& other, double factor = 1);

  double gpu_seconds = 0;
  double covered_seconds = 0;  ///< The time that has readings.
  double idle_seconds = 0;
  double utilization_known_seconds = 0;
  double busy_seconds = 0;  ///< The utilization, integrated over the time for which it is known.
  double sm_known_seconds = 0;
  double sm_active_seconds = 0;
  double energy_joules = 0;
};

/// The members of `UsageAmounts`, in the order in which they are stored.
inline constexpr std::array kUsageAmounts{
    &UsageAmounts::gpu_seconds,       &UsageAmounts::covered_seconds,
    &UsageAmounts::idle_seconds,      &UsageAmounts::utilization_known_seconds,
    &UsageAmounts::busy_seconds,      &UsageAmounts::sm_known_seconds,
    &UsageAmounts::sm_active_seconds, &UsageAmounts::energy_joules};

/// `UsageAmounts` in whole thousandths. Reports add these up, because sums of whole numbers come
/// out the same in any order, and so are equal on a server and on its nodes.
using ExactAmounts = std::array<std::int64_t, kUsageAmounts.size()>;
inline constexpr std::size_t kGpuTimeIndex = 0;
inline constexpr std::size_t kEnergyIndex = kUsageAmounts.size() - 1;

/// Rounds to thousandths. An amount that is negative or not a number becomes 0, and one that no
/// node could reach is capped.
std::int64_t ToThousandths(double amount);
ExactAmounts ToThousandths(const UsageAmounts& amounts);

/// One owner's use of one node on one day.
struct DailyUsage {
  std::int64_t id = 0;  ///< Identifies the entry on its node.
  Day day = 0;
  UsageOwner owner = {};
  UsageAmounts amounts = {};
};

/// Amounts that are yet to be added to the stored entries.
class UsageBookings {
 public:
  using Entries = std::map<std::pair<Day, UsageOwner>, UsageAmounts>;

  /// Books amounts that arose in the `seconds` up to `end`. If that time spans several days, each
  /// day gets its proportion.
  void Add(const UsageOwner& owner, const UsageAmounts& amounts, WallTime end, double seconds);
  void Add(const UsageBookings& other);

  /// Books what a job has used since `before`, which is an earlier copy of the same job, or null.
  /// A manual job only measures what is booked to others, so it books nothing.
  void AddProgress(const Job* before, const Job& job);

  /// A job's own utilization overlaps with that of the device's other holders. This replaces `own`,
  /// which `AddProgress` books, by the job's `share` of the activity of the whole `device`.
  void ShareActivity(const Job& job, const UsageAccount& account, const Interval& own,
                     const Interval& device, double share);

  const Entries& All() const { return entries_; }

 private:
  Entries entries_;
};

/// Returns the amounts of `held_seconds` on a device that is `size` of a GPU.
UsageAmounts AmountsOf(const Usage& usage, double held_seconds, double size);

/// Returns the device's activity in the interval, without its GPU time and without its energy.
UsageAmounts ActivityIn(const Interval& interval, double size);

}  // namespace gpuward
