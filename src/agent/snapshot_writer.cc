#include "agent/snapshot_writer.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>

#include "base/log.h"
#include "base/system/file.h"
#include "control/drain_reason.h"
#include "model/event.h"
#include "wire/snapshot/codec.h"
#include "wire/snapshot/generation.h"

namespace gpuward::agent {
namespace {

/// Replaces the file atomically. It does not sync, because a snapshot is worthless after a crash.
Result<> Replace(const std::string& path, std::string_view bytes, mode_t mode) {
  const std::string draft = path + ".new";
  unlink(draft.c_str());
  const Fd file = TRY(Open(draft, O_WRONLY | O_CREAT | O_EXCL, mode));
  if (!WriteAll(file.Get(), bytes)) return FailWithErrno("cannot write {}", path);
  // Renaming over a file makes ext4 and btrfs write the new one to disk. Exchanging them does not.
  if (syscall(SYS_renameat2, AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str(), RENAME_EXCHANGE) ==
      0) {
    unlink(draft.c_str());
  } else if (rename(draft.c_str(), path.c_str()) != 0) {
    return FailWithErrno("cannot write {}", path);
  }
  return {};
}

}  // namespace

class SnapshotWriter::Files {
 public:
  Files(std::string directory, std::shared_ptr<wire::Generation> generation)
      : directory_(std::move(directory)), generation_(std::move(generation)) {}

  void Write(Node node, bool owner_only) {
    const Result<> full =
        Replace(directory_ + wire::kFullFile, wire::Encode(node), owner_only ? 0600 : 0644);
    KeepProcessesOfUser(node, std::nullopt);
    node.agent = {};
    RemoveReasons(node.drain);
    // The message names the job or the pod that the repair waits for.
    for (Repair& repair : node.repairs) repair.message.clear();
    for (Gpu& gpu : node.gpus) {
      gpu.claims.clear();
      std::erase_if(gpu.notices,
                    [](const HealthReason& r) { return r.code.starts_with(kOverShareCodePrefix); });
    }
    const Result<> open = Replace(directory_ + wire::kPublicFile, wire::Encode(node), 0644);
    if (open) ++generation_->count;

    const Result<>& outcome = full ? open : full;
    if (!outcome && !failing_) Log(LogLevel::kError, MessageWithHint(outcome.error()));
    if (outcome && failing_) LogInfo("snapshots are being written again");
    failing_ = !outcome;
  }

 private:
  std::string directory_;
  std::shared_ptr<wire::Generation> generation_;
  bool failing_ = false;
};

Result<std::unique_ptr<SnapshotWriter>> SnapshotWriter::Open(const std::string& runtime_dir) {
  TRY(MakeDirectories(runtime_dir + wire::kPublicDirectory, 0755));
  const std::string path = runtime_dir + wire::kGenerationFile;
  auto generation = wire::MapGeneration(path);
  if (!generation) return Failure(generation.error());
  // The old file is removed, so that no client reads it as this agent's if writing fails.
  unlink((runtime_dir + wire::kFullFile).c_str());

  auto snapshot_writer = std::make_unique<SnapshotWriter>();
  snapshot_writer->files_ = std::make_shared<Files>(runtime_dir, *std::move(generation));
  return snapshot_writer;
}

void SnapshotWriter::Write(std::shared_ptr<const Node> node, bool owner_only) {
  worker_.PostReplacingPending(
      [files = files_, node = std::move(node), owner_only] { files->Write(*node, owner_only); });
}

void SnapshotWriter::Flush() { worker_.Drain(std::chrono::seconds(1)); }

}  // namespace gpuward::agent
