// What /proc says of a process. None of it waits for the process's own locks.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpuward {

inline constexpr std::string_view kHostPidNamespace = "pid:[4026531836]";

/// Equal for two processes to which PIDs mean the same.
std::string OwnPidNamespace();

struct ProcessStat {
  pid_t parent;
  /// Since boot. With the PID it names one process, however often the PID is used again.
  std::chrono::nanoseconds started_at;
};

/// `directory` is the process's own, such as "/proc/42". None if it has gone.
std::optional<ProcessStat> ReadProcessStat(const std::string& directory);

/// From the text of a process's `status`.
std::optional<std::uint32_t> RealUid(std::string_view status);

/// Kills the process only if its PID has not passed to another. Tells whether it did.
bool KillIfSame(pid_t pid, std::chrono::nanoseconds started_at);

}  // namespace gpuward
