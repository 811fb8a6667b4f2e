// The output, table layout and exit statuses that dcgmi's subsystems share. These functions keep no
// state.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "model/gpu.h"

namespace gpuward::compat::dcgmi {

inline constexpr const char* kAbsent = "N/A";

/// dcgmi exits with DCGM's negative return code. These values are the low byte, which a shell sees.
enum class DcgmStatus {
  kBadParameter = 256 - 1,
  kGeneric = 256 - 3,
  kNotConfigured = 256 - 5,
  kTimeout = 256 - 11,
  kNoData = 256 - 14,
  kGpuIsLost = 256 - 18,
  kLimit = 256 - 24,
  kDuplicate = 256 - 26,
  kDiagnosticFailed = 256 - 30,
  kEmptyGroup = 256 - 35,
  kDiagnosticRunning = 256 - 39,
  kDiagnosticNotStarted = 256 - 41,
  kIsolateGpu = 256 - 51,
  kDiagnosticKilled = 256 - 53,
  kNoSuchTest = 256 - 58,
};

/// Returns an error that the real dcgmi also has. The front prints such an error on stdout after
/// "Error: ", as the real dcgmi does.
Failure FailAsDcgm(DcgmStatus status, std::string message);
/// Returns whether the error came from `FailAsDcgm`.
bool IsDcgmError(const Error& error);
/// Returns the line that the front prints for such an error.
std::string ErrorLine(const Error& error);

/// Writes to stdout, and returns `kDone` so that a subsystem can end with this call.
Result<ExitStatus> Print(std::string_view text);
void Warn(std::string_view message);

/// DCGM's layouts cannot tell links that are unknown from links that do not exist, so this does.
void WarnIfLinksAreUnknown(const Gpu& gpu);

/// Sleeps, but returns false at once if the reader of stdout has gone.
bool SleepWhileOutputIsOpen(int milliseconds);

/// Returns DCGM's word for the health: "Healthy", "Warning" or "Failure".
std::string HealthWord(Health health);

/// Formats a time as in "Sat Jan  2 12:00:00 2027". A time that is not set is `kAbsent`.
std::string LocalTime(WallTime time);

/// Makes the text printable, and pads it with spaces to `width` columns.
std::string Padded(std::string_view text, std::size_t width);

/// Makes the text printable, and breaks it between words into lines of at most `width` columns. A
/// word that is longer than `width` is not broken.
std::vector<std::string> Wrapped(std::string_view text, std::size_t width);

/// Returns "| left | right |" and a newline.
std::string Row(std::string_view left, std::size_t left_width, std::string_view right,
                std::size_t right_width);

/// Returns a horizontal border for such rows, such as "+------+-------+".
std::string Border(char fill, std::size_t left_width, std::size_t right_width);

}  // namespace gpuward::compat::dcgmi
