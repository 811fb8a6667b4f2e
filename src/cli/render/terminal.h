// Describes the terminal, and writes to stdout and stderr.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"

namespace gpuward::cli {

enum class TextStyle { kNone, kBold, kDim, kGreen, kYellow, kRed };

/// The size and abilities of an output stream. The defaults suit a file: no limits, and no colour.
struct Terminal {
  /// `COLUMNS` and `LINES` override the size, and `NO_COLOR` or `TERM=dumb` turn colour off.
  static Terminal Of(int fd);
  static Terminal OfStdout();

  /// Adds the escape codes for `style`. `text` must already be printable.
  std::string Paint(std::string_view text, TextStyle style) const;

  /// Escapes `text` and breaks it into lines at spaces. Lines after the first are indented.
  std::string Wrap(std::string_view text, TextStyle style = TextStyle::kNone,
                   std::size_t indent = 2) const;

  std::size_t columns = SIZE_MAX;
  std::size_t rows = SIZE_MAX;
  bool interactive = false;
  bool colour = false;
};

Result<ExitStatus> Print(std::string_view text);

/// Returns false as soon as nothing reads stdout any more, as after `| head`.
bool SleepWhileStdoutIsOpen(std::chrono::milliseconds duration);

/// Prints one line on stderr, with unprintable characters escaped.
void Warn(std::string_view message);

}  // namespace gpuward::cli
