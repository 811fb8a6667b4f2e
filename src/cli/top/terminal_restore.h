// Restores the terminal when a signal ends the process, including a crash. A signal handler cannot
// call curses, so the escape sequence is prepared in advance.
#pragma once

#include <termios.h>

#include <string_view>

namespace gpuward::cli::top {

/// Installs the signal handlers. Call this once. The process still dies of the signal, and ignored
/// signals stay ignored.
void InstallTerminalRestore(const termios& modes, std::string_view sequence);

/// Enable this while curses controls the terminal, and disable it otherwise.
void EnableTerminalRestore(bool enabled);

}  // namespace gpuward::cli::top
