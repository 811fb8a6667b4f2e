// Counts each GPU's Xids and throttle reasons of the last minutes, for the fields
// DCGM_EXP_XID_ERRORS_COUNT and DCGM_EXP_CLOCK_EVENTS_COUNT. The class reads no clock, and is used
// by one thread.
#pragma once

#include <chrono>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "model/node.h"

namespace gpuward::exporter {

class DcgmEventWindow {
 public:
  // These are dcgm-exporter's defaults.
  static constexpr std::chrono::milliseconds kLength = std::chrono::minutes(5);
  static constexpr std::chrono::seconds kSamplePeriod{30};

  enum class Kind { kXid, kThrottleReason };

  /// Takes each new snapshot. The Xids from before the agent was ready do not count.
  void Observe(const Node& node);

  /// Returns a count for each Xid code, or for each bit's position in the mask of throttle reasons.
  std::map<int, std::uint64_t> CountsOf(const Gpu& gpu, Kind kind) const;

 private:
  struct Entry {
    std::chrono::nanoseconds at;
    Kind kind;
    int code;
    std::uint64_t count;
  };

  struct GpuEvents {
    std::vector<XidCount> xids;  ///< The counts since boot, in the previous snapshot.
    std::chrono::nanoseconds next_sample_at{};
    std::deque<Entry> entries = {};
  };

  static void SampleThrottleReasons(const Node& node, const Gpu& gpu, GpuEvents& events);

  std::map<std::string, GpuEvents> by_uuid_;
};

}  // namespace gpuward::exporter
