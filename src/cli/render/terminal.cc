#include "cli/render/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "base/system/file.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"

namespace gpuward::cli {
namespace {

std::size_t SizeFrom(const std::string& variable, std::size_t measured) {
  const std::int64_t given =
      ParseInteger(GetEnvironmentVariable(variable).value_or("")).value_or(0);
  if (given > 0) return given;
  return measured > 0 ? measured : SIZE_MAX;
}

}  // namespace

Terminal Terminal::OfStdout() { return Of(STDOUT_FILENO); }

Terminal Terminal::Of(int fd) {
  winsize size{};
  const bool interactive =
      ioctl(fd, TIOCGWINSZ, &size) == 0 && GetEnvironmentVariable("TERM") != "dumb";
  return {.columns = SizeFrom("COLUMNS", size.ws_col),
          .rows = interactive ? SizeFrom("LINES", size.ws_row) : SIZE_MAX,
          .interactive = interactive,
          .colour = interactive && !GetEnvironmentVariable("NO_COLOR")};
}

std::string Terminal::Paint(std::string_view text, TextStyle style) const {
  constexpr std::array kCodes{0, 1, 2, 32, 33, 31};
  if (!colour || style == TextStyle::kNone || text.empty()) return std::string(text);
  return fmt::format("\x1b[{}m{}\x1b[0m", kCodes[static_cast<std::size_t>(style)], text);
}

std::string Terminal::Wrap(std::string_view text, TextStyle style, std::size_t indent) const {
  const std::string printable = Printable(text);
  if (indent * 2 > columns) indent = 0;
  std::string lines;
  std::string line;
  const auto flush = [&] {
    lines += Paint(line, style) + '\n';
    line.assign(indent, ' ');
  };
  bool first = true;
  for (std::string_view word : Split(printable, ' ')) {
    if (!std::exchange(first, false)) {
      const bool fits = DisplayWidth(line) + 1 + DisplayWidth(word) <= columns;
      fits || Trim(line).empty() ? void(line += ' ') : flush();
    }
    while (DisplayWidth(line) + DisplayWidth(word) > columns && !word.empty()) {
      AppendCharacter(line, TakeCharacter(word));
      if (DisplayWidth(line) + 1 >= columns) flush();
    }
    line += word;
  }
  flush();
  return lines;
}

Result<ExitStatus> Print(std::string_view text) {
  TRY(WriteAll(STDOUT_FILENO, text));
  return ExitStatus::kDone;
}

bool SleepWhileStdoutIsOpen(std::chrono::milliseconds duration) {
  pollfd out{.fd = STDOUT_FILENO, .events = 0, .revents = 0};
  return poll(&out, 1, static_cast<int>(duration.count())) <= 0;
}

void Warn(std::string_view message) { fmt::print(stderr, "gpuward: {}\n", Printable(message)); }

}  // namespace gpuward::cli
