// What stdout is, and writing to it.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.h"

namespace gpuward::cli {

enum class Tint { kNone, kBold, kDim, kGreen, kYellow, kRed };

struct Terminal {
  /// `COLUMNS` and `LINES` override its size, and `NO_COLOR` or `TERM=dumb` turn colour off.
  static Terminal Of(int fd);
  static Terminal OfStdout();

  /// `text` must be printable already.
  std::string Paint(std::string_view text, Tint tint) const;

  /// Any text as whole printable lines, broken at spaces, those after the first indented.
  std::string Wrap(std::string_view text, Tint tint = Tint::kNone, std::size_t indent = 2) const;

  std::size_t columns = SIZE_MAX;
  std::size_t rows = SIZE_MAX;
  bool interactive = false;
  bool colour = false;
};

Result<ExitStatus> Print(std::string_view text);

/// Waits. False if nobody reads stdout any more, as after `| head`.
bool PauseWhileRead(std::chrono::milliseconds pause);

/// A line on stderr, made printable.
void Warn(std::string_view message);

}  // namespace gpuward::cli
