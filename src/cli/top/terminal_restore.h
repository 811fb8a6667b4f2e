// Puts the terminal back when a signal ends the process, a crash included. Curses cannot be called
// then, so what has to be written is made ready beforehand.
#pragma once

#include <termios.h>

#include <string_view>

namespace gpuward::cli::top {

/// Call it once. The process still ends by the signal, and one that was ignored stays so.
void PrepareRescue(const termios& modes, std::string_view farewell);

/// Whether the terminal is ours at present, and so in need of it.
void ArmRescue(bool armed);

}  // namespace gpuward::cli::top
