// NVIDIA's Xids in the kernel's log, which has those that NVML's events miss, and their processes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/system/file.h"
#include "model/xid.h"

namespace gpuward::agent {

struct LoggedXid {
  Xid xid;
  std::uint64_t sequence = 0;
  bool restated = false;  ///< A line without a code, which may follow the Xid's own line.
};

/// `record` is a line of /dev/kmsg. Its time is the kernel's, which leaves out suspends.
std::optional<LoggedXid> ParseKernelRecord(std::string_view record);

class KernelLog {
 public:
  static Result<KernelLog> Open(const std::string& path);

  /// Never waits. The first call gives those from before, back to when the driver was last loaded.
  std::vector<LoggedXid> Read();

 private:
  explicit KernelLog(Fd file) : file_(std::move(file)) {}

  Fd file_;
  std::string unfinished_;
  bool caught_up_ = false;
};

}  // namespace gpuward::agent
