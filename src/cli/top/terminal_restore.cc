#include "cli/top/terminal_restore.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <tuple>

namespace gpuward::cli::top {
namespace {

constexpr std::array kSignalsToLeaveAlone{SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU,
                                          SIGCONT, SIGCHLD, SIGURG,  SIGWINCH};

std::atomic<bool> is_enabled = false;
termios saved_modes;
std::array<char, 256> saved_sequence;
std::size_t sequence_size = 0;
std::array<struct sigaction, NSIG> previous_actions;
std::array<char, 1 << 17> signal_stack;  // The handler must also run after a stack overflow.

void RestoreAndReraise(int number) {
  const int interrupted_errno = errno;
  if (is_enabled.exchange(false)) {
    tcsetattr(STDOUT_FILENO, TCSANOW, &saved_modes);
    std::ignore = write(STDOUT_FILENO, saved_sequence.data(), sequence_size);
  }
  sigaction(number, &previous_actions[number], nullptr);
  raise(number);
  errno = interrupted_errno;
}

}  // namespace

void InstallTerminalRestore(const termios& modes, std::string_view sequence) {
  saved_modes = modes;
  sequence_size = sequence.copy(saved_sequence.data(), saved_sequence.size());
  const stack_t stack{.ss_sp = signal_stack.data(), .ss_flags = 0, .ss_size = signal_stack.size()};
  sigaltstack(&stack, nullptr);

  struct sigaction action = {};
  action.sa_handler = RestoreAndReraise;
  action.sa_flags = SA_ONSTACK;
  sigfillset(&action.sa_mask);
  for (int number = 1; number < NSIG; ++number) {
    if (std::ranges::count(kSignalsToLeaveAlone, number) == 0 &&
        sigaction(number, nullptr, &previous_actions[number]) == 0 &&
        previous_actions[number].sa_handler != SIG_IGN)
      sigaction(number, &action, nullptr);
  }
}

void EnableTerminalRestore(bool enabled) { is_enabled = enabled; }

}  // namespace gpuward::cli::top
