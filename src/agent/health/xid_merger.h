// One Xid is reported by the kernel's log, by a probe, and during a handover by a second probe.
#pragma once

#include <chrono>
#include <deque>
#include <string>
#include <vector>

namespace gpuward::agent {

class XidMerger {
 public:
  /// A probe's ID is positive.
  static constexpr int kKernelLog = -1;
  static constexpr int kKernelRestatement = -2;

  /// False if another source has reported it. No source reports an Xid twice, so two alike from the
  /// same source are two.
  bool IsNew(const std::string& uuid, int code, int source, std::chrono::nanoseconds at);

  /// How many with this code the GPU raised in the minute up to `at`.
  std::size_t RecentCount(const std::string& uuid, int code, std::chrono::nanoseconds at) const;

 private:
  struct Sighting {
    std::string uuid;
    int code;
    std::chrono::nanoseconds at;
    std::vector<int> sources;
  };

  std::deque<Sighting> sightings_;
};

}  // namespace gpuward::agent
