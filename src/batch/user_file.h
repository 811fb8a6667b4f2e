// Lets a hook that runs as root write a file safely in a directory that a user controls.
#pragma once

#include <string>
#include <string_view>

#include "base/error.h"
#include "host/users.h"

namespace gpuward::batch {

/// Creates `stem` + `extension` with only the user's rights. If that name exists, even as a
/// symbolic link, a number is added to the name. This forks, so the process must have only one
/// thread.
Result<> WriteAsUser(const User& user, const std::string& stem, std::string_view extension,
                     std::string_view text, mode_t mode);

}  // namespace gpuward::batch
