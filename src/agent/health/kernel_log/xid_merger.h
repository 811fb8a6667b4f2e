// Recognises duplicate reports of one Xid. The kernel log and a probe each report an Xid, and so
// does a second probe while one probe replaces another. It is used by one thread.
#pragma once

#include <chrono>
#include <deque>
#include <string>
#include <vector>

namespace gpuward::agent {

class XidMerger {
 public:
  /// The source of a report is a probe's ID, which is positive, or one of these two constants.
  /// `kKernelRestatement` stands for a line of the kernel log that repeats an Xid without its code.
  static constexpr int kKernelLog = -1;
  static constexpr int kKernelRestatement = -2;

  /// Records a report, and returns false if another source has already reported that Xid. No source
  /// reports an Xid twice, so two equal reports from one source are two Xids.
  bool IsNew(const std::string& uuid, int code, int source, std::chrono::nanoseconds at);

  /// A reset replaces the probe. Without this call, the new probe's report of a fault that has come
  /// back would count as a duplicate of the old probe's.
  void NoteReset(const std::string& uuid);

  /// Returns how many Xids with this code the GPU raised in the minute up to `at`.
  std::size_t RecentCount(const std::string& uuid, int code, std::chrono::nanoseconds at) const;

 private:
  struct MergedXid {
    std::string uuid;
    int code;
    std::chrono::nanoseconds at;
    std::vector<int> sources;
    bool is_closed_to_probes = false;
  };

  std::deque<MergedXid> xids_;
};

}  // namespace gpuward::agent
