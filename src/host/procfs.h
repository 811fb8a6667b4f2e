// Reads facts about a process from /proc. None of these reads waits for the process's own locks.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace gpuward {

/// The kernel's fixed name for the PID namespace of processes that are in no container.
inline constexpr std::string_view kHostPidNamespace = "pid:[4026531836]";

/// Returns this process's PID namespace. Processes in the same namespace see the same PIDs.
std::string OwnPidNamespace();

/// The fields of /proc/PID/stat that gpuward uses.
struct ProcessStat {
  pid_t parent;
  /// The start time since boot. With the PID, it identifies one process even if the PID is reused.
  std::chrono::nanoseconds started_at;
  std::chrono::nanoseconds cpu_time{};         ///< The CPU time of all its threads, so far.
  std::chrono::nanoseconds reaped_cpu_time{};  ///< The CPU time of the children that it has reaped.
  bool waits_for_io = false;                   ///< Its main thread is in uninterruptible sleep.
};

/// Reads a process's `stat` file. `directory` is the process's directory, such as "/proc/42".
/// Returns nothing if the process is gone.
std::optional<ProcessStat> ReadProcessStat(const std::string& directory);

/// Returns the whole number that follows the first `label` in the text of a file such as
/// /proc/PID/io.
std::optional<double> ValueAfter(std::string_view text, std::string_view label);

/// Extracts the real user ID from the text of /proc/PID/status.
std::optional<std::uint32_t> RealUid(std::string_view status);

/// Sends SIGKILL, unless the PID now belongs to a process with a different start time. Returns
/// whether the signal was sent.
bool KillIfSameProcess(pid_t pid, std::chrono::nanoseconds started_at);

}  // namespace gpuward
