// The command `gpuward server backup`.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/system/random.h"
#include "base/text/unicode.h"
#include "config/directories.h"
#include "server/backup/backup_file.h"
#include "server/backup/commands.h"
#include "server/backup/file_argument.h"
#include "server/backup/server_database.h"
#include "store/sqlite.h"

namespace gpuward::server::backup {
namespace {

// A server's commit on the same disk may have to wait for all that is not yet written.
constexpr std::size_t kSyncEveryBytes = std::size_t{4} << 20;

/// A file that gets its name only once it is complete.
class PendingFile {
 public:
  explicit PendingFile(std::string path)
      : path_(std::move(path)), temporary_(path_ + ".partial-" + RandomHex(4)) {}
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile() { unlink(temporary_.c_str()); }

  Result<> Create() {
    // A file without a name leaves nothing behind after a kill. Not every file system has them.
    fd_ = Fd(open(DirectoryOf(path_).c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600));
    if (!fd_) fd_ = Fd(open(temporary_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600));
    if (!fd_) return FailWithErrno("cannot create {}", path_);
    fchmod(fd_.Get(), 0600);
    return {};
  }

  Result<> Write(std::string_view bytes) {
    const bool sync = size_ / kSyncEveryBytes != (size_ + bytes.size()) / kSyncEveryBytes;
    size_ += bytes.size();
    if (!WriteAll(fd_.Get(), bytes) || (sync && fdatasync(fd_.Get()) != 0))
      return FailWithErrno("cannot write {}", path_);
    return {};
  }

  Result<> Publish() {
    const std::string unnamed = fmt::format("/proc/self/fd/{}", fd_.Get());
    if (fsync(fd_.Get()) != 0 ||
        (!Exists(temporary_) &&
         linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) ||
        rename(temporary_.c_str(), path_.c_str()) != 0)
      return FailWithErrno("cannot write {}", path_);
    if (const auto directory = Open(DirectoryOf(path_), O_RDONLY)) fsync(directory->Get());
    return {};
  }

  std::size_t Size() const { return size_; }

 private:
  std::string path_;
  std::string temporary_;
  Fd fd_;
  std::size_t size_ = 0;
};

Result<> CheckMayWrite(const std::string& file, const DatabaseLocation& location) {
  const FileKind kind = TRY(InspectFileArgument(file, location));
  if (!LinkTarget(file).empty())
    return BadInput(file + " is a symbolic link", "name the file itself");
  if (kind == FileKind::kMissing || kind == FileKind::kBackup) return {};
  return BadInput(file + " exists, and is not an earlier backup",
                  "name another file, or remove that one first");
}

Result<> BackUp(const DatabaseLocation& location, const std::string& file) {
  TRY(CheckMayWrite(file, location));
  const std::unique_ptr<ServerDatabase> database = TRY(OpenServerDatabase(location));
  TRY(database->Read(FleetSchema(), [&](const TableSource& tables) -> Result<> {
    if (tables.version > 0) return {};
    return Fail("there is no fleet in " + database->Name(),
                "run this as the server's user, with the server's --database or --state-dir");
  }));
  PendingFile output(file);
  TRY(output.Create());
  TRY(WriteBackup(*database, ServerSchemas(), std::chrono::system_clock::now(),
                  [&](std::string_view bytes) { return output.Write(bytes); }));
  TRY(CheckMayWrite(file, location));  // Writing may have taken minutes.
  TRY(output.Publish());
  fmt::print("Backed up {} to {} ({} bytes).\n", Printable(database->Name()), Printable(file),
             output.Size());
  return {};
}

}  // namespace

Result<ExitStatus> RunBackup(const ServerOptions& server, const std::string& file) {
  const std::string state = config::StateDirectory(TRY(config::Load(server.flags)));
  Result<> done = BackUp(TRY(LocateDatabase(server.database, server.database_in_arguments,
                                            state + config::kServerDirectory)),
                         file);
  if (done) return ExitStatus::kDone;
  if (store::SqliteDatabase::IsDamage(done.error()))
    done.error().hint = "stop the server, and restore an earlier backup";
  return Failure(done.error());
}

}  // namespace gpuward::server::backup
