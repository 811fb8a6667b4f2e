// Descriptors, whole files and directories.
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

/// Always close-on-exec. With `O_CREAT` the file gets exactly `mode`, whatever the umask.
Result<Fd> Open(const std::string& path, int flags, mode_t mode = 0600);

/// Reads to the end. More than `limit` bytes is bad input.
Result<std::string> ReadAll(int fd, std::size_t limit, const std::string& name);
Result<std::string> ReadFile(const std::string& path, std::size_t limit);

Result<> WriteAll(int fd, std::string_view bytes);

/// After a crash or power cut the file is whole, either the old one or the new.
Result<> ReplaceFile(const std::string& path, std::string_view bytes, mode_t mode);

/// Makes the directory and its parents. Those that it makes get exactly `mode`.
Result<> MakeDirectories(const std::string& path, mode_t mode);

/// Visits the names in a directory, in no order. Gives the errno if it cannot be read, or else 0.
int ForEachEntry(const std::string& path, const std::function<void(std::string_view)>& visit);

/// The names in a directory, sorted. None if it cannot be read.
std::vector<std::string> ListDirectory(const std::string& path);

bool Exists(const std::string& path);

/// Not through a link, and writable by nobody else: in /tmp anybody could have made it first.
bool IsOwnDirectory(const std::string& path);

/// Changes when a file is written or replaced, and costs far less than reading it.
struct FileStamp {
  explicit operator bool() const { return inode != 0; }
  bool operator==(const FileStamp&) const = default;

  ino_t inode = 0;           ///< 0 if there is no such file.
  std::int64_t written = 0;  ///< In nanoseconds since 1970.
  off_t size = 0;
};
FileStamp StampOf(const std::string& path);

/// Empty if `path` is not a symbolic link.
std::string LinkTarget(const std::string& path);

/// With every symbolic link followed. As it was, if it does not exist.
std::string RealPath(const std::string& path);

/// `RealPath` as a program whose root is `root` would find it, and would write it. Empty if there
/// is no such file.
std::string RealPathUnder(const std::string& root, std::string_view path);

/// Where `path` is, if `root` is taken for "/".
std::string Under(std::string_view root, std::string_view path);

std::string AbsolutePath(const std::string& path);
std::string DirectoryOf(const std::string& path);

}  // namespace gpuward
