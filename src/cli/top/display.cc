#include "cli/top/display.h"

#include <fcntl.h>
#include <langinfo.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <csignal>
#include <cwchar>

#include "base/system/file.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "cli/top/terminal_restore.h"

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

namespace gpuward::cli::top {
namespace {

constexpr Dimensions kMaxSize{1000, 500};
constexpr int kEscapeMilliseconds = 50;

/// Returns a terminfo string without the delays of old terminals, which only curses can perform.
std::string Capability(const char* name) {
  const char* found = tigetstr(name);
  std::string text = found ? found : "";
  for (std::size_t at = 0; (at = text.find("$<")) != std::string::npos;)
    text.erase(at, std::min(text.find('>', at), text.size()) - at + 1);
  return text;
}

std::string RestoreSequence() {
  const std::string exit_screen = Capability("rmcup");
  return Capability("sgr0") + Capability("rmkx") + Capability("cnorm") +
         (exit_screen.empty() ? Capability("clear") : exit_screen);
}

/// The Linux console and real VT100s lack the graph characters, whatever the locale.
bool CanShowUnicode(const std::string& terminal) {
  return std::string_view(nl_langinfo(CODESET)) == "UTF-8" && terminal != "linux" &&
         (!terminal.starts_with("vt") || terminal.starts_with("vte"));
}

/// The curses in gpuward's packages knows neither the distributions' terminfo directories nor their
/// layout. If it cannot find the terminal's entry, this finds the entry and passes it in TERMINFO.
bool StartCurses(const std::string& terminal, FILE* input) {
  constexpr std::size_t kMaxEntrySize = 32768;
  if (newterm(nullptr, stdout, input)) return true;
  const std::string folders = fmt::format(
      "{}:{}/.terminfo:{}:/etc/terminfo:/lib/terminfo:/usr/share/terminfo",
      GetEnvironmentVariable("TERMINFO").value_or(""), GetEnvironmentVariable("HOME").value_or(""),
      GetEnvironmentVariable("TERMINFO_DIRS").value_or(""));
  for (const std::string_view folder : Split(folders, ':')) {
    const auto entry =
        ReadFile(fmt::format("{}/{}/{}", folder, terminal[0], terminal), kMaxEntrySize);
    if (!entry) continue;
    setenv("TERMINFO", ("hex:" + Hex(*entry)).c_str(), 1);
    return newterm(nullptr, stdout, input) != nullptr;
  }
  return false;
}

bool StartColours() {
  if (GetEnvironmentVariable("NO_COLOR") || !has_colors() || start_color() != OK) return false;
  const bool any_background = use_default_colors() == OK;
  const bool many = COLORS >= 256;
  const std::array<int, 7> colours{
      many ? 244 : COLOR_WHITE, COLOR_GREEN,  COLOR_YELLOW, COLOR_RED, COLOR_CYAN,
      many ? 33 : COLOR_BLUE,   COLOR_MAGENTA};
  for (int pair = 1; const int colour : colours)
    init_extended_pair(pair++, colour, any_background ? -1 : COLOR_BLACK);
  return true;
}

void Apply(GlyphStyle style, bool colour) {
  const bool dim = style.colour == Colour::kGrey && (!colour || COLORS < 256);
  attr_t attributes = dim ? A_DIM : A_NORMAL;
  if (style.bold) attributes |= A_BOLD;
  if (style.reverse) attributes |= A_REVERSE;
  wattr_set(stdscr, attributes, static_cast<short>(colour && !dim ? style.colour : Colour::kPlain),
            nullptr);
}

std::optional<KeyCode> Translate(wint_t code, bool special) {
  constexpr auto kSpecial = std::to_array<std::pair<wint_t, KeyCode>>({{KEY_UP, kUp},
                                                                       {KEY_DOWN, kDown},
                                                                       {KEY_LEFT, kLeft},
                                                                       {KEY_RIGHT, kRight},
                                                                       {KEY_PPAGE, kPageUp},
                                                                       {KEY_NPAGE, kPageDown},
                                                                       {KEY_HOME, kHome},
                                                                       {KEY_END, kEnd},
                                                                       {KEY_ENTER, kEnter},
                                                                       {KEY_BACKSPACE, kBackspace},
                                                                       {KEY_BTAB, '\t'},
                                                                       {KEY_F(1), '?'},
                                                                       {KEY_F(9), 'x'}});
  if (special) {
    const auto* found = std::ranges::find(kSpecial, code, &std::pair<wint_t, KeyCode>::first);
    return found == kSpecial.end() ? std::nullopt : std::optional(found->second);
  }
  if (code == '\n' || code == '\r') return kEnter;
  if (code == '\b' || code == 0x7F) return kBackspace;
  return code == 0x1B ? KeyCode{kEscape} : KeyCode{code};
}

}  // namespace

Result<> Display::Check() {
  if (isatty(STDOUT_FILENO) == 1) return {};
  return BadInput("`gpuward top` needs a terminal, and its output is not one",
                  "for a pipe or a file use `gpuward watch`; with ssh, pass -t");
}

Result<std::unique_ptr<Display>> Display::Open() {
  std::setlocale(LC_CTYPE, "");
  termios modes{};
  if (tcgetattr(STDOUT_FILENO, &modes) != 0) return FailWithErrno("cannot use the terminal");
  // stdin may be a pipe that carried the token.
  FILE* input = isatty(STDIN_FILENO) == 1 ? stdin : std::fopen("/dev/tty", "re");
  if (!input) return FailWithErrno("cannot read keys from /dev/tty");

  sigset_t watched;
  sigemptyset(&watched);
  for (const int number : {SIGWINCH, SIGTSTP, SIGCONT}) sigaddset(&watched, number);
  pthread_sigmask(SIG_BLOCK, &watched, nullptr);
  Fd signals(signalfd(-1, &watched, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!signals) return FailWithErrno("cannot watch for signals");

  const std::string terminal = GetEnvironmentVariable("TERM").value_or("");
  const auto unusable = [&](std::string_view why) {
    return BadInput(fmt::format("the terminal type {} {}", Quoted(terminal), why),
                    "set TERM to one such as xterm-256color, or use `gpuward watch`");
  };
  // Curses would catch these signals and exit with status 1, so their handlers are restored below.
  struct sigaction interrupt = {};
  struct sigaction terminate = {};
  sigaction(SIGINT, nullptr, &interrupt);
  sigaction(SIGTERM, nullptr, &terminate);
  // If SIGTSTP has no handler, curses ignores the signal during each refresh, which discards a
  // pending Ctrl-Z. If curses finds a handler when it starts, it never touches the signal.
  signal(SIGTSTP, [](int) {});
  if (terminal.empty() || !StartCurses(terminal, input)) return unusable("is not known");
  sigaction(SIGINT, &interrupt, nullptr);
  sigaction(SIGTERM, &terminate, nullptr);
  signal(SIGTSTP, SIG_DFL);

  std::unique_ptr<Display> display(new Display());
  if (Capability("cup").empty()) return unusable("cannot move its cursor");
  InstallTerminalRestore(modes, RestoreSequence());
  EnableTerminalRestore(true);
  display->input_ = fileno(input);
  display->signals_ = std::move(signals);
  display->unicode_ = CanShowUnicode(terminal);
  display->colour_ = StartColours();
  cbreak();
  noecho();
  keypad(stdscr, true);
  nodelay(stdscr, true);
  typeahead(-1);
  set_escdelay(kEscapeMilliseconds);
  curs_set(0);
  display->Resize();
  return display;
}

Display::~Display() {
  endwin();
  EnableTerminalRestore(false);
}

void Display::Resize() {
  winsize size{};
  const bool has_size =
      ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 && size.ws_row > 0;
  size_ = {std::min(has_size ? size.ws_col : COLS, kMaxSize.width),
           std::min(has_size ? size.ws_row : LINES, kMaxSize.height)};
  resize_term(size_.height, size_.width);
  clearok(curscr, true);
  shown_ = {};
}

void Display::Suspend() {
  endwin();
  EnableTerminalRestore(false);
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTSTP);
  raise(SIGTSTP);
  pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  pthread_sigmask(SIG_BLOCK, &stop, nullptr);
  Resume();
}

void Display::Resume() {
  // If the process is in the background, this call stops it again before it changes the terminal.
  tcdrain(STDOUT_FILENO);
  EnableTerminalRestore(true);
  reset_prog_mode();
  Resize();
}

void Display::Show(Canvas canvas) {
  for (int y = 0; y < canvas.GetSize().height; ++y) {
    if (shown_.GetSize() != canvas.GetSize() || !std::ranges::equal(canvas.Row(y), shown_.Row(y)))
      ShowRow(canvas, y);
  }
  wrefresh(stdscr);
  shown_ = std::move(canvas);
}

void Display::ShowRow(const Canvas& canvas, int y) const {
  std::wstring run;
  GlyphStyle style;
  const auto flush = [&] {
    Apply(style, colour_);
    waddwstr(stdscr, run.c_str());
    run.clear();
  };
  wmove(stdscr, y, 0);
  for (const Glyph& glyph : canvas.Row(y)) {
    if (glyph.style != style) flush();
    style = glyph.style;
    const auto character = static_cast<wchar_t>(glyph.character);
    if (character != 0)
      run +=
          character < 0x80 || wcwidth(character) > 0 ? character : wchar_t{kReplacementCharacter};
    if (glyph.mark != 0) run += static_cast<wchar_t>(glyph.mark);
  }
  flush();
}

bool Display::Wait(int other, std::chrono::milliseconds timeout) {
  std::array<pollfd, 3> watched{
      {{input_, POLLIN, 0}, {signals_.Get(), POLLIN, 0}, {other, POLLIN, 0}}};
  poll(watched.data(), watched.size(), static_cast<int>(timeout.count()));
  if ((watched[0].revents & (POLLHUP | POLLERR | POLLNVAL)) != 0) return false;
  signalfd_siginfo caught{};
  while (watched[1].revents != 0 && read(signals_.Get(), &caught, sizeof caught) > 0) {
    if (caught.ssi_signo == SIGWINCH) Resize();
    if (caught.ssi_signo == SIGTSTP) Suspend();
    if (caught.ssi_signo == SIGCONT) Resume();
  }
  return true;
}

std::optional<KeyCode> Display::NextKey() {
  constexpr wint_t kControlL = 0x0C;
  wint_t code = 0;
  for (int kind = 0; (kind = wget_wch(stdscr, &code)) != ERR;) {
    if (kind == OK && code == kControlL) {
      Resize();
    } else if (const std::optional<KeyCode> key = Translate(code, kind == KEY_CODE_YES)) {
      return key;
    }
  }
  return std::nullopt;
}

void Display::DropKeys() { flushinp(); }

}  // namespace gpuward::cli::top
