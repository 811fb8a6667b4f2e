#include "server/backup/file_argument.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "server/backup/backup_file.h"
#include "server/backup/file_swap.h"

namespace gpuward::server::backup {

Result<FileKind> InspectFileArgument(const std::string& file, const DatabaseLocation& database) {
  // A URL may hold a password, so the message does not repeat it.
  if (file == "-" || file.contains("://"))
    return BadInput("FILE must be the name of a file, and not a URL or -",
                    "name the database with --database");
  if (!database.sqlite_file.empty() && BelongsToDatabase(file, database.sqlite_file))
    return BadInput(file + " is a part of the server's own database", "name another file");
  struct stat status{};
  if (stat(file.c_str(), &status) != 0) {
    if (errno == ENOENT) return FileKind::kMissing;
    return FailWithErrno("cannot open {}", file);
  }
  if (!S_ISREG(status.st_mode))
    return BadInput(file + " is not a regular file", "name a file, and not a directory or a pipe");
  const Fd fd = TRY(Open(file, O_RDONLY));
  std::string start(16, '\0');
  if (read(fd.Get(), start.data(), start.size()) < 0) return FailWithErrno("cannot read {}", file);
  if (StartsLikeBackup(start)) return FileKind::kBackup;
  return start.starts_with("SQLite format 3") ? FileKind::kSqlite : FileKind::kOther;
}

}  // namespace gpuward::server::backup
