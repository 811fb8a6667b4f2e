// Decides which database the option --database names. Any thread may call it.
#pragma once

#include <string>

#include "base/error.h"

namespace gpuward::server {

/// Exactly one of the two members is set.
struct DatabaseLocation {
  std::string postgres_url = {};
  std::string sqlite_file = {};
};

/// An empty `text` means the default file in `directory`. A password is refused if `text` was
/// `in_arguments`, where `ps` shows it.
Result<DatabaseLocation> LocateDatabase(const std::string& text, bool in_arguments,
                                        const std::string& directory);

}  // namespace gpuward::server
