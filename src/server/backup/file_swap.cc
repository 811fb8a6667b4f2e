#include "server/backup/file_swap.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "server/records/record_schema.h"

namespace gpuward::server::backup {
namespace {

namespace fs = std::filesystem;

// The database itself is last, so that a new database never meets the log of an old one.
constexpr std::array kSqliteSuffixes{"-wal", "-shm", "-journal", ""};

/// Unlike `RealPath`, this also follows a link whose target does not exist, as during a swap.
std::string FollowLinks(std::string path) {
  constexpr int kMaxLinks = 40;
  for (int links = 0; links < kMaxLinks && !LinkTarget(path).empty(); ++links)
    path = fs::path(path).parent_path() / LinkTarget(path);
  return path;
}

/// A swap is committed while the fleet's new file has this name.
std::string CommittedFile(const SwappedFiles& files) { return files.fleet.live + ".restored"; }

std::string LockFile(const std::string& fleet_file) { return fleet_file + ".lock"; }

void RemoveDatabase(const std::string& path) {
  for (const char* suffix : kSqliteSuffixes) unlink((path + suffix).c_str());
}

void SyncDirectoryOf(const std::string& path) {
  if (const auto directory = Open(DirectoryOf(path), O_RDONLY)) fsync(directory->Get());
}

Result<> Rename(const std::string& from, const std::string& to) {
  if (rename(from.c_str(), to.c_str()) != 0)
    return FailWithErrno("cannot rename {} to {}", from, to);
  SyncDirectoryOf(to);
  return {};
}

/// Does nothing if `fresh` has been put in place already.
Result<> PutInPlace(const std::string& fresh, const SwappedFile& file) {
  if (!Exists(fresh)) return {};
  for (const char* suffix : kSqliteSuffixes) {
    if (Exists(file.live + suffix)) TRY(Rename(file.live + suffix, file.replaced + suffix));
  }
  return Rename(fresh, file.live);
}

Result<> FinishSwap(const SwappedFiles& files) {
  TRY(PutInPlace(files.records.staged, files.records));
  return PutInPlace(CommittedFile(files), files.fleet);
}

}  // namespace

SwappedFiles SwappedFilesOf(const std::string& fleet_file) {
  const std::string fleet = FollowLinks(fleet_file);
  const std::string records = FollowLinks(RecordFileOf(fleet_file));
  // The old files keep names that belong together, so that they can be restored in turn.
  const std::string replaced = fleet + ".replaced";
  return {{fleet, fleet + ".restoring", replaced},
          {records, records + ".restoring",
           fs::path(records).replace_filename(fs::path(RecordFileOf(replaced)).filename())}};
}

bool BelongsToDatabase(const std::string& path, const std::string& fleet_file) {
  const auto resolve = [](const std::string& name) {
    return fs::path(RealPath(DirectoryOf(name))) / fs::path(name).filename();
  };
  const SwappedFiles files = SwappedFilesOf(fleet_file);
  const fs::path resolved = resolve(FollowLinks(path));
  for (const std::string& name :
       {files.fleet.live, files.fleet.staged, files.records.live, files.records.staged,
        CommittedFile(files), LockFile(fleet_file)}) {
    for (const char* suffix : kSqliteSuffixes) {
      if (resolve(name + suffix) == resolved) return true;
    }
  }
  return false;
}

Result<Fd> LockAndFinishSwap(const std::string& fleet_file, const std::string& hint) {
  Fd lock = TRY(Open(LockFile(fleet_file), O_RDWR | O_CREAT | O_NOFOLLOW, 0600));
  if (flock(lock.Get(), LOCK_EX | LOCK_NB) != 0)
    return Fail(fmt::format("another server uses {}, or it is being restored", fleet_file), hint);
  const SwappedFiles files = SwappedFilesOf(fleet_file);
  if (Exists(CommittedFile(files))) TRY(FinishSwap(files));
  DiscardStagedFiles(fleet_file);
  return lock;
}

Result<> CheckNoSwapIsPending(const std::string& fleet_file) {
  if (!Exists(CommittedFile(SwappedFilesOf(fleet_file)))) return {};
  return Fail(fmt::format("a restore of {} was interrupted in its last step", fleet_file),
              "start the server, which finishes that step");
}

Result<> CommitSwap(const std::string& fleet_file) {
  const SwappedFiles files = SwappedFilesOf(fleet_file);
  for (const SwappedFile& file : {files.fleet, files.records}) {
    RemoveDatabase(file.replaced);
    SyncDirectoryOf(file.staged);
  }
  TRY(Rename(files.fleet.staged, CommittedFile(files)));
  Result<> finished = FinishSwap(files);
  if (!finished)
    finished.error().hint =
        "remove the cause, start the server, which finishes the restore, and then run `gpuward "
        "server --new-admin-token`";
  return finished;
}

void DiscardStagedFiles(const std::string& fleet_file) {
  const SwappedFiles files = SwappedFilesOf(fleet_file);
  RemoveDatabase(files.fleet.staged);
  RemoveDatabase(files.records.staged);
}

}  // namespace gpuward::server::backup
