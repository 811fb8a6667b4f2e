#include "library/loader.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "library/path.h"
#include "wire/snapshot/codec.h"

namespace gpuward::library {
namespace {

/// How long a view is cached when there is no live agent, or no generation counter to signal a
/// change.
constexpr std::int64_t kRetryNanoseconds = 200'000'000;

/// Makes the system call directly, because glibc's `stat` would require glibc 2.33 or later.
bool StatAt(int directory, const char* path, struct stat& status, int flags) {
  return syscall(SYS_newfstatat, directory, path, &status, flags) == 0;
}

class ReadOnlyFile {
 public:
  /// O_NONBLOCK keeps the call from blocking if the path is a FIFO.
  ReadOnlyFile(const char* directory, const char* name)
      : fd_(open(StackPath(directory, name).Get(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)),
        error_(fd_ < 0 ? errno : 0) {}
  ReadOnlyFile(const ReadOnlyFile&) = delete;
  ReadOnlyFile& operator=(const ReadOnlyFile&) = delete;
  ~ReadOnlyFile() {
    if (fd_ >= 0) close(fd_);
  }

  int Get() const { return fd_; }
  int Error() const { return error_; }

  /// Returns 0 unless the file is a regular file.
  std::size_t Size() const {
    struct stat status{};
    const bool regular =
        fd_ >= 0 && StatAt(fd_, "", status, AT_EMPTY_PATH) && S_ISREG(status.st_mode);
    return regular ? status.st_size : 0;
  }

  template <typename Byte>
  std::span<Byte> ReadInto(std::span<Byte> buffer) const {
    std::size_t size = 0;
    while (size < buffer.size()) {
      const ssize_t bytes_read = read(fd_, buffer.data() + size, buffer.size() - size);
      if (bytes_read == 0 || (bytes_read < 0 && errno != EINTR)) break;
      size += std::max<ssize_t>(bytes_read, 0);
    }
    return buffer.first(size);
  }

 private:
  int fd_;
  int error_;
};

const wire::Generation* MapGeneration(const char* directory) {
  const ReadOnlyFile file(directory, wire::kGenerationFile);
  if (file.Size() < sizeof(wire::Generation)) return nullptr;
  void* mapped = mmap(nullptr, sizeof(wire::Generation), PROT_READ, MAP_SHARED, file.Get(), 0);
  return mapped == MAP_FAILED ? nullptr : static_cast<const wire::Generation*>(mapped);
}

SnapshotView* ViewOf(const ReadOnlyFile& file, const LoadOptions& options) {
  if (file.Error() == ENOENT || file.Error() == ENOTDIR)
    return SnapshotView::Make(GPUWARD_NO_AGENT);
  if (file.Error() != 0)
    return SnapshotView::Make(file.Error() == EACCES ? GPUWARD_NOT_PERMITTED : GPUWARD_ERROR);
  const std::size_t size = file.Size();
  if (size > wire::kMaxSnapshotBytes) return SnapshotView::Make(GPUWARD_DAMAGED);
  SnapshotView* view = SnapshotView::Make(GPUWARD_DAMAGED, size);
  if (!view) return nullptr;

  std::array<char, 36> buffer{};
  const auto boot_id = ReadOnlyFile("/proc", "/sys/kernel/random/boot_id").ReadInto<char>(buffer);
  IndexSnapshot(*view, file.ReadInto(view->arena.Make<std::uint8_t>(size)),
                {boot_id.data(), boot_id.size()}, options.environment, options.with_processes);
  return view;
}

bool IsLive(const SnapshotView* view) {
  return view != nullptr && (view->status == GPUWARD_OK || view->status == GPUWARD_STARTING);
}

/// Returns the more useful of two views, and frees the other. A live view is preferred, and any
/// view is preferred to one that found no agent.
SnapshotView* KeepBetterView(SnapshotView* first, SnapshotView* second) {
  if (!first || !second) return first ? first : second;
  if (!IsLive(first) && (IsLive(second) || first->status == GPUWARD_NO_AGENT))
    std::swap(first, second);
  second->Free();
  return first;
}

SnapshotView* LoadFrom(const char* directory, const LoadOptions& options) {
  // The generation is read before the file, so that it is never newer than the file's contents.
  const wire::Generation* generation = MapGeneration(directory);
  const std::uint64_t count = generation ? generation->count.load(std::memory_order_acquire) : 0;
  SnapshotView* view = nullptr;
  if (options.with_processes) {
    if (const ReadOnlyFile full(directory, wire::kFullFile); full.Error() == 0)
      view = ViewOf(full, options);
  }
  if (!IsLive(view))
    view = KeepBetterView(ViewOf(ReadOnlyFile(directory, wire::kPublicFile), options), view);
  if (!view) {
    if (generation) munmap(const_cast<wire::Generation*>(generation), sizeof *generation);
    return nullptr;
  }
  if (IsLive(view)) {
    const std::span<char> copy = view->arena.Make<char>(std::strlen(directory) + 1);
    std::copy_n(directory, copy.size(), copy.data());
    if (!copy.empty()) view->runtime_dir = copy.data();
  }
  view->generation = generation;
  view->loaded_generation = count;
  const std::int64_t retry_at = NanosecondsSinceBoot() + kRetryNanoseconds;
  if (!IsLive(view)) view->valid_until = retry_at;
  if (!generation) view->valid_until = std::min(view->valid_until, retry_at);
  return view;
}

/// Duplicates `IsOwnDirectory` of base/system/file.h, which needs the C++ runtime.
bool IsPrivateDirectory(const char* directory) {
  struct stat status{};
  return StatAt(AT_FDCWD, directory, status, AT_SYMLINK_NOFOLLOW) && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

// This searches the same directories as config/directories.cc.
SnapshotView* LoadView(const LoadOptions& options) {
  if (options.runtime_dir) return LoadFrom(options.runtime_dir, options);
  SnapshotView* best = LoadFrom("/run/gpuward", options);
  const char* job = options.environment[VisibilityVariable::kSlurmJob];
  if (!job) job = options.environment[VisibilityVariable::kTorqueJob];

  const auto consider = [&](const StackPath& own) {
    if (IsLive(best) || !IsPrivateDirectory(own.Get())) return;
    best = KeepBetterView(best, LoadFrom(own.Get(), options));
    if (job && !IsLive(best))
      best = KeepBetterView(best, LoadFrom(StackPath(own.Get(), "/job-", job).Get(), options));
  };
  if (options.session_dir) consider(StackPath(options.session_dir, "/gpuward"));
  consider(
      StackPath(options.temporary_dir ? options.temporary_dir : "/tmp", "/gpuward-", geteuid()));
  return best;
}

}  // namespace gpuward::library
