#include "compat/dcgmi/output.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "model/catalogue/dcgm_topology.h"
#include "model/node.h"

namespace gpuward::compat::dcgmi {

Failure FailAsDcgm(DcgmStatus status, std::string message) {
  return Failure(
      Error{.message = std::move(message), .exit_status = static_cast<ExitStatus>(status)});
}

bool IsDcgmError(const Error& error) { return error.exit_status > ExitStatus::kBadInput; }

std::string ErrorLine(const Error& error) {
  return fmt::format("Error: {}\n", Printable(error.message));
}

Result<ExitStatus> Print(std::string_view text) {
  TRY(WriteAll(STDOUT_FILENO, text));
  return ExitStatus::kDone;
}

void Warn(std::string_view message) { fmt::print(stderr, "gpuward: {}\n", Printable(message)); }

void WarnIfLinksAreUnknown(const Gpu& gpu) {
  if (HasKnownLinks(gpu)) return;
  Warn(fmt::format("the links of {} cannot be read; `gpuward explain active_links` says why",
                   DisplayName(gpu)));
}

bool SleepWhileOutputIsOpen(int milliseconds) {
  pollfd out{.fd = STDOUT_FILENO, .events = 0, .revents = 0};
  return poll(&out, 1, milliseconds) <= 0;
}

std::string HealthWord(Health health) {
  if (health == Health::kOk) return "Healthy";
  return health == Health::kWarning ? "Warning" : "Failure";
}

std::string LocalTime(WallTime time) {
  if (time == WallTime()) return kAbsent;
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm local{};
  localtime_r(&seconds, &local);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%a %b %e %H:%M:%S %Y", &local)};
}

std::string Padded(std::string_view text, std::size_t width) {
  std::string shown = Printable(text);
  shown.append(width - std::min(width, DisplayWidth(shown)), ' ');
  return shown;
}

std::vector<std::string> Wrapped(std::string_view text, std::size_t width) {
  const std::string shown = Printable(text);
  std::vector<std::string> lines;
  for (const std::string_view word : Split(shown, ' ')) {
    if (lines.empty() || DisplayWidth(lines.back()) + 1 + DisplayWidth(word) > width) {
      lines.emplace_back(word);
    } else {
      lines.back().append(" ").append(word);
    }
  }
  return lines;
}

std::string Row(std::string_view left, std::size_t left_width, std::string_view right,
                std::size_t right_width) {
  return fmt::format("| {} | {} |\n", Padded(left, left_width), Padded(right, right_width));
}

std::string Border(char fill, std::size_t left_width, std::size_t right_width) {
  return fmt::format("+{}+{}+\n", std::string(left_width + 2, fill),
                     std::string(right_width + 2, fill));
}

}  // namespace gpuward::compat::dcgmi
