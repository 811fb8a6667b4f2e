// Root's writing of a file in a directory that a user controls.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "host/users.h"

namespace gpuward::cli {

/// Makes `stem` + `extension` with the user's rights alone. Whatever is there already, a symbolic
/// link included, is left as it is, and a number is added to the name.
Result<> WriteAsUser(const User& user, const std::string& stem, std::string_view extension,
                     std::string_view text, mode_t mode);

}  // namespace gpuward::cli
