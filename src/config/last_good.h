// Copies of the last config files that were accepted. A program that follows its files goes on with
// those after a bad edit, and must be able to start with them too: its next restart is not of the
// operator's choosing.
#pragma once

#include <string_view>

#include "config/config.h"

namespace gpuward::config {

/// In the state directory. A failure is only logged.
void KeepCopies(const Config& config, std::string_view program);

/// Reads those in place of the files.
ReadText CopiesFor(const Flags& flags, std::string_view program);

}  // namespace gpuward::config
