// Keeps copies of the last config files that were accepted. After a bad edit, a program that
// watches its files goes on with the old settings. It must be able to start with those settings
// too, because it may be restarted before the operator has corrected the file.
#pragma once

#include <string_view>

#include "config/config.h"

namespace gpuward::config {

/// Copies the config's files into the state directory. A failure is only logged.
void SaveLastGood(const Config& config, std::string_view program);

/// Returns a function for `Load` that reads the copies in place of the files.
ReadText LastGoodReader(const FlagValues& flags, std::string_view program);

}  // namespace gpuward::config
