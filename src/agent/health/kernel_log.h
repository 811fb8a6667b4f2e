// Reads Xids, which are the numbered errors of NVIDIA's driver, from the kernel log. The log has
// Xids that NVML's events miss, and it names the process that caused each Xid.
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

/// An Xid that was found in the kernel log.
struct LoggedXid {
  Xid xid;
  std::uint64_t sequence = 0;  ///< The kernel's number for the record.
  /// The line has no Xid code, and may repeat an Xid that has its own line.
  bool restated = false;
};

/// Parses one line of /dev/kmsg. The Xid's time is on the kernel's clock, which stops in a suspend.
std::optional<LoggedXid> ParseKernelRecord(std::string_view record);

/// An open kernel log. It is used by one thread.
class KernelLog {
 public:
  static Result<KernelLog> Open(const std::string& path);

  /// Returns the new Xids without blocking. The first call returns the Xids that were logged since
  /// the driver was last loaded.
  std::vector<LoggedXid> Read();

 private:
  explicit KernelLog(Fd file) : file_(std::move(file)) {}

  Fd file_;
  std::string unfinished_;
  bool caught_up_ = false;
};

}  // namespace gpuward::agent
