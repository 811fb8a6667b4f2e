// Checks the argument FILE that both commands take.
#pragma once

#include <string>

#include "server/records/database_location.h"

namespace gpuward::server::backup {

enum class FileKind : std::uint8_t { kMissing, kBackup, kSqlite, kOther };

/// Tells from its first bytes what `file` is. Fails if it is not the name of a file, or if the file
/// is a part of the database itself.
Result<FileKind> InspectFileArgument(const std::string& file, const DatabaseLocation& database);

}  // namespace gpuward::server::backup
