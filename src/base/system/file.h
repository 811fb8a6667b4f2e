// File descriptors, whole files, directories and paths. The functions block while the file system
// works, and are safe to call from any thread.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

namespace gpuward {

/// Owns a file descriptor.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(other.Release()) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  explicit operator bool() const { return fd_ >= 0; }
  int Get() const { return fd_; }
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

/// Opens a file, as open(2) does. The descriptor is always close-on-exec. With `O_CREAT` the file
/// gets exactly `mode`, whatever the umask.
Result<Fd> Open(const std::string& path, int flags, mode_t mode = 0600);

/// Reads to the end of the file. More than `limit` bytes is bad input. Errors use `name`.
Result<std::string> ReadAll(int fd, std::size_t limit, const std::string& name);
Result<std::string> ReadFile(const std::string& path, std::size_t limit);

Result<> WriteAll(int fd, std::string_view bytes);

/// Replaces the file atomically: after a crash or a power cut, it has either its old or its new
/// content.
Result<> ReplaceFile(const std::string& path, std::string_view bytes, mode_t mode);

/// Creates the directory and its parents. Each new directory gets exactly `mode`.
Result<> MakeDirectories(const std::string& path, mode_t mode);

/// Visits the names in a directory, in no order. Returns 0, or the errno if opening it fails.
int ForEachEntry(const std::string& path, const std::function<void(std::string_view)>& visit);

/// Returns the names in a directory, sorted. The list is empty if the directory cannot be read.
std::vector<std::string> ListDirectory(const std::string& path);

bool Exists(const std::string& path);

/// Whether the path is a directory that this user owns and nobody else can write to, and is not a
/// symbolic link. This matters in /tmp, where another user could have created the path first.
bool IsOwnDirectory(const std::string& path);

/// Identifies one version of a file, and changes when the file is written or replaced. Comparing
/// stamps costs far less than reading the file again.
struct FileStamp {
  explicit operator bool() const { return inode != 0; }
  bool operator==(const FileStamp&) const = default;

  ino_t inode = 0;               ///< The inode is 0 if the file does not exist.
  std::int64_t modified_ns = 0;  ///< The modification time, in nanoseconds since 1970.
  off_t size = 0;
};
FileStamp ReadFileStamp(const std::string& path);

/// Returns an empty string if `path` is not a symbolic link.
std::string LinkTarget(const std::string& path);

/// Resolves every symbolic link in the path. Returns the path unchanged if it does not exist.
std::string RealPath(const std::string& path);

/// Resolves symbolic links as a program would after a chroot to `root`. The result does not include
/// `root`. Returns an empty string if the file does not exist.
std::string RealPathUnder(const std::string& root, std::string_view path);

/// Puts `root` in front of an absolute path: "/host" and "/etc" make "/host/etc".
std::string PathUnder(std::string_view root, std::string_view path);

std::string AbsolutePath(const std::string& path);

/// Returns the absolute path of the directory that contains `path`.
std::string DirectoryOf(const std::string& path);

}  // namespace gpuward
