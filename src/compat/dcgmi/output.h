// What dcgmi's subsystems write, and how they end.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace gpuward::compat::dcgmi {

inline constexpr const char* kAbsent = "N/A";

/// dcgmi exits with DCGM's negative return code, of which a shell sees the low byte.
enum class DcgmStatus {
  kBadParameter = 256 - 1,
  kGeneric = 256 - 3,
  kNotConfigured = 256 - 5,
  kNoData = 256 - 14,
  kLimit = 256 - 24,
  kDuplicate = 256 - 26,
  kDiagnosticFailed = 256 - 30,
  kEmptyGroup = 256 - 35,
};

/// An error that the real dcgmi has too. Like that one's, it goes to stdout after "Error: ".
Failure FailAsDcgm(DcgmStatus status, std::string message);
bool IsDcgms(const Error& error);

Result<ExitStatus> Print(std::string_view text);
void Warn(std::string_view message);

/// Any text, made printable and padded to `width` columns.
std::string Padded(std::string_view text, std::size_t width);

/// Any text, made printable and broken between words into lines of at most `width` columns. A
/// longer word stays whole.
std::vector<std::string> Wrapped(std::string_view text, std::size_t width);

/// "| left | right |" and a newline.
std::string Row(std::string_view left, std::size_t left_width, std::string_view right,
                std::size_t right_width);

/// The line across such rows: "+------+-------+".
std::string Rule(char fill, std::size_t left_width, std::size_t right_width);

}  // namespace gpuward::compat::dcgmi
