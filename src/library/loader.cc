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

/// How soon to look again when no counter will tell of a change.
constexpr std::int64_t kRetryNanoseconds = 200'000'000;

/// glibc's own stat would tie the library to version 2.33 and later.
bool StatAt(int directory, const char* path, struct stat& status, int flags) {
  return syscall(SYS_newfstatat, directory, path, &status, flags) == 0;
}

class File {
 public:
  /// It must not wait if somebody has put a pipe there.
  File(const char* directory, const char* name)
      : fd_(open(Path(directory, name).Get(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)),
        error_(fd_ < 0 ? errno : 0) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File() {
    if (fd_ >= 0) close(fd_);
  }

  int Get() const { return fd_; }
  int Error() const { return error_; }

  /// 0 unless it is a plain file.
  std::size_t Size() const {
    struct stat status{};
    const bool plain =
        fd_ >= 0 && StatAt(fd_, "", status, AT_EMPTY_PATH) && S_ISREG(status.st_mode);
    return plain ? status.st_size : 0;
  }

  template <typename Byte>
  std::span<Byte> Fill(std::span<Byte> room) const {
    std::size_t size = 0;
    while (size < room.size()) {
      const ssize_t got = read(fd_, room.data() + size, room.size() - size);
      if (got == 0 || (got < 0 && errno != EINTR)) break;
      size += std::max<ssize_t>(got, 0);
    }
    return room.first(size);
  }

 private:
  int fd_;
  int error_;
};

const wire::Generation* MapGeneration(const char* directory) {
  const File file(directory, wire::kGenerationFile);
  if (file.Size() < sizeof(wire::Generation)) return nullptr;
  void* mapped = mmap(nullptr, sizeof(wire::Generation), PROT_READ, MAP_SHARED, file.Get(), 0);
  return mapped == MAP_FAILED ? nullptr : static_cast<const wire::Generation*>(mapped);
}

View* ViewOf(const File& file, const Search& search) {
  if (file.Error() == ENOENT || file.Error() == ENOTDIR) return View::Make(GPUWARD_NO_AGENT);
  if (file.Error() != 0)
    return View::Make(file.Error() == EACCES ? GPUWARD_NOT_PERMITTED : GPUWARD_ERROR);
  const std::size_t size = file.Size();
  if (size > wire::kLargestSnapshot) return View::Make(GPUWARD_DAMAGED);
  View* view = View::Make(GPUWARD_DAMAGED, size);
  if (!view) return nullptr;

  std::array<char, 36> room{};
  const auto boot_id = File("/proc", "/sys/kernel/random/boot_id").Fill<char>(room);
  Index(*view, file.Fill(view->arena.Make<std::uint8_t>(size)), {boot_id.data(), boot_id.size()},
        search.surroundings, search.with_processes);
  return view;
}

bool IsLive(const View* view) {
  return view != nullptr && (view->status == GPUWARD_OK || view->status == GPUWARD_STARTING);
}

/// Keeps the one that says more, and frees the other.
View* Better(View* first, View* second) {
  if (!first || !second) return first ? first : second;
  if (!IsLive(first) && (IsLive(second) || first->status == GPUWARD_NO_AGENT))
    std::swap(first, second);
  second->Free();
  return first;
}

View* LoadFrom(const char* directory, const Search& search) {
  // The count comes first, so that it is never newer than the bytes.
  const wire::Generation* generation = MapGeneration(directory);
  const std::uint64_t count = generation ? generation->count.load(std::memory_order_acquire) : 0;
  View* view = nullptr;
  if (search.with_processes) {
    if (const File full(directory, wire::kFullFile); full.Error() == 0) view = ViewOf(full, search);
  }
  if (!IsLive(view)) view = Better(ViewOf(File(directory, wire::kPublicFile), search), view);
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
  view->count = count;
  const std::int64_t soon = NanosecondsSinceBoot() + kRetryNanoseconds;
  if (!IsLive(view)) view->good_until = soon;
  if (!generation) view->good_until = std::min(view->good_until, soon);
  return view;
}

/// As `IsOwnDirectory` in base/system/file.h, which needs the C++ runtime.
bool IsOurs(const char* directory) {
  struct stat status{};
  return StatAt(AT_FDCWD, directory, status, AT_SYMLINK_NOFOLLOW) && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

}  // namespace

// The places are those of config/directories.cc.
View* Load(const Search& search) {
  if (search.runtime_dir) return LoadFrom(search.runtime_dir, search);
  View* best = LoadFrom("/run/gpuward", search);
  const char* job = search.surroundings[Variable::kSlurmJob];
  if (!job) job = search.surroundings[Variable::kTorqueJob];

  const auto consider = [&](const Path& own) {
    if (IsLive(best) || !IsOurs(own.Get())) return;
    best = Better(best, LoadFrom(own.Get(), search));
    if (job && !IsLive(best))
      best = Better(best, LoadFrom(Path(own.Get(), "/job-", job).Get(), search));
  };
  if (search.session_dir) consider(Path(search.session_dir, "/gpuward"));
  consider(Path(search.temporary_dir ? search.temporary_dir : "/tmp", "/gpuward-", geteuid()));
  return best;
}

}  // namespace gpuward::library
