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

constexpr std::array kHarmless{SIGKILL, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU,
                               SIGCONT, SIGCHLD, SIGURG,  SIGWINCH};

std::atomic<bool> is_armed = false;
termios saved_modes;
std::array<char, 256> saved_farewell;
std::size_t farewell_size = 0;
std::array<struct sigaction, NSIG> earlier;
std::array<char, 1 << 17> spare_stack;  // For when the stack is what has run out.

void Rescue(int number) {
  const int interrupted_errno = errno;
  if (is_armed.exchange(false)) {
    tcsetattr(STDOUT_FILENO, TCSANOW, &saved_modes);
    std::ignore = write(STDOUT_FILENO, saved_farewell.data(), farewell_size);
  }
  sigaction(number, &earlier[number], nullptr);
  raise(number);
  errno = interrupted_errno;
}

}  // namespace

void PrepareRescue(const termios& modes, std::string_view farewell) {
  saved_modes = modes;
  farewell_size = farewell.copy(saved_farewell.data(), saved_farewell.size());
  const stack_t stack{.ss_sp = spare_stack.data(), .ss_flags = 0, .ss_size = spare_stack.size()};
  sigaltstack(&stack, nullptr);

  struct sigaction action = {};
  action.sa_handler = Rescue;
  action.sa_flags = SA_ONSTACK;
  sigfillset(&action.sa_mask);
  for (int number = 1; number < NSIG; ++number) {
    if (std::ranges::count(kHarmless, number) == 0 &&
        sigaction(number, nullptr, &earlier[number]) == 0 && earlier[number].sa_handler != SIG_IGN)
      sigaction(number, &action, nullptr);
  }
}

void ArmRescue(bool armed) { is_armed = armed; }

}  // namespace gpuward::cli::top
