// Writes and reads the format of a backup. A backup starts with the line "gpuward backup 1", in
// which 1 is the version of this framing. Blocks follow, each of which has:
//
// - one byte for the block's kind, and four for the size of its content, with the lowest first;
// - the content, which is a list in the encoding of value_encoding.h;
// - the SHA-256, in hexadecimal, of the previous block's digest followed by all of the above.
//
// | Kind | Content                                                                    |
// | H    | The time of the backup, in milliseconds since 1970. It is the first block. |
// | S    | A schema's application ID and version. The schema's tables follow.         |
// | T    | A table's name and the names of its columns. The table's rows follow.      |
// | R    | Whole rows.                                                                |
// | E    | Nothing. It is the last block.                                             |
#pragma once

#include <memory>
#include <span>
#include <string>

#include "base/time/clock.h"
#include "server/backup/table_source.h"

namespace gpuward::server::backup {

/// Whether a file that starts with these bytes is a backup of any release. 16 bytes are enough.
bool StartsLikeBackup(std::string_view start);

/// Passes a backup of the schemas to `write`, a piece at a time.
Result<> WriteBackup(FleetSource& source, std::span<const store::SqlSchema> schemas, WallTime now,
                     const std::function<Result<>(std::string_view)>& write);

struct OpenedBackup {
  std::unique_ptr<FleetSource> source;
  WallTime made_at;
};

/// Reads the whole file once. Fails if the file is damaged or incomplete, or if it has a schema or
/// a version that is not among `schemas`.
Result<OpenedBackup> OpenBackup(const std::string& path, std::span<const store::SqlSchema> schemas);

}  // namespace gpuward::server::backup
