// Replaces a server's two SQLite files with restored ones, so that both or neither are replaced
// even after a crash. The new files are written beside the old ones, and one rename commits the
// swap. Whoever next takes the server's lock finishes a committed swap, and discards any other.
//
// Every function takes the path of the fleet's file.
#pragma once

#include <string>

#include "base/system/file.h"

namespace gpuward::server::backup {

/// The names that one database file has during a swap. They are in one directory.
struct SwappedFile {
  std::string live;
  std::string staged;    ///< The restore writes this file.
  std::string replaced;  ///< The old file is kept under this name.
};

struct SwappedFiles {
  SwappedFile fleet;
  SwappedFile records;
};

SwappedFiles SwappedFilesOf(const std::string& fleet_file);

/// Whether the server or a restore uses `path`, or would use it if it existed.
bool BelongsToDatabase(const std::string& path, const std::string& fleet_file);

/// Keeps other servers and restores away until the descriptor is closed. If one of them holds the
/// lock, the error has `hint`.
Result<Fd> LockAndFinishSwap(const std::string& fleet_file, const std::string& hint);

/// For those who use the files without the lock. Fails if a swap is committed but not finished.
Result<> CheckNoSwapIsPending(const std::string& fleet_file);

/// Both need the lock. For a commit, both staged files must be complete, closed and on the disk.
Result<> CommitSwap(const std::string& fleet_file);
void DiscardStagedFiles(const std::string& fleet_file);

}  // namespace gpuward::server::backup
