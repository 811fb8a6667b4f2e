#include "base/system/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>
#include <memory>

namespace gpuward {

namespace fs = std::filesystem;

Fd::~Fd() {
  if (fd_ >= 0) close(fd_);
}

Result<Fd> Open(const std::string& path, int flags, mode_t mode) {
  Fd fd(open(path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode));
  if (!fd) return FailWithErrno("cannot open {}", path);
  if ((flags & O_CREAT) != 0) fchmod(fd.Get(), mode);
  return fd;
}

Result<std::string> ReadAll(int fd, std::size_t limit, const std::string& name) {
  std::string content;
  std::array<char, 16384> block;
  for (;;) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(fd, block.data(), block.size()));
    if (got < 0) return FailWithErrno("cannot read {}", name);
    if (got == 0) return content;
    content.append(block.data(), got);
    if (content.size() > limit) {
      return BadInput(fmt::format("{} is larger than the limit of {} bytes", name, limit));
    }
  }
}

Result<std::string> ReadFile(const std::string& path, std::size_t limit) {
  // Opening a FIFO that has no writer must not wait for one.
  const Fd fd = TRY(Open(path, O_RDONLY | O_NONBLOCK));
  fcntl(fd.Get(), F_SETFL, 0);
  return ReadAll(fd.Get(), limit, path);
}

Result<> WriteAll(int fd, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (written < 0) return FailWithErrno("cannot write");
    bytes.remove_prefix(written);
  }
  return {};
}

Result<> ReplaceFile(const std::string& path, std::string_view bytes, mode_t mode) {
  const std::string temporary = path + ".new";
  const Fd fd = TRY(Open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, mode));
  if (!WriteAll(fd.Get(), bytes) || fsync(fd.Get()) != 0 ||
      rename(temporary.c_str(), path.c_str()) != 0) {
    Failure failure = FailWithErrno("cannot write {}", path);
    unlink(temporary.c_str());
    return failure;
  }
  if (const auto directory = Open(DirectoryOf(path), O_RDONLY)) fsync(directory->Get());
  return {};
}

Result<> MakeDirectories(const std::string& path, mode_t mode) {
  fs::path partial;
  for (const fs::path& part : fs::path(path)) {
    partial /= part;
    if (Exists(partial)) continue;
    if (mkdir(partial.c_str(), mode) == 0) {
      chmod(partial.c_str(), mode);
    } else if (errno != EEXIST) {
      return FailWithErrno("cannot create {}", path);
    }
  }
  return {};
}

int ForEachEntry(const std::string& path, const std::function<void(std::string_view)>& visit) {
  const std::unique_ptr<DIR, int (*)(DIR*)> directory(opendir(path.c_str()), closedir);
  if (!directory) return errno;
  while (const dirent* entry = readdir(directory.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") visit(name);
  }
  return 0;
}

std::vector<std::string> ListDirectory(const std::string& path) {
  std::vector<std::string> names;
  ForEachEntry(path, [&](std::string_view name) { names.emplace_back(name); });
  std::ranges::sort(names);
  return names;
}

bool Exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

bool IsOwnDirectory(const std::string& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
         status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

FileStamp ReadFileStamp(const std::string& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return {};
  return {status.st_ino, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec,
          status.st_size};
}

std::string LinkTarget(const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlink(path.c_str(), target.data(), target.size());
  return {target.data(), static_cast<std::size_t>(std::max<ssize_t>(size, 0))};
}

std::string RealPath(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? path : real.string();
}

std::string RealPathUnder(const std::string& root, std::string_view path) {
  constexpr int kMaxLinks = 40;
  std::string real;
  std::string rest(path);
  for (int links = 0; !rest.empty();) {
    const std::string name = rest.substr(0, rest.find('/'));
    rest.erase(0, name.size() + 1);
    if (name == ".." && !real.empty()) real.resize(real.rfind('/'));
    if (name.empty() || name == "." || name == "..") continue;
    std::string next = fmt::format("{}/{}", real, name);
    const std::string target = LinkTarget(PathUnder(root, next));
    if (target.empty()) {
      real = std::move(next);
      continue;
    }
    if (++links > kMaxLinks) return {};
    if (target.starts_with('/')) real.clear();
    rest.insert(0, target + "/");
  }
  if (real.empty()) real = "/";
  return Exists(PathUnder(root, real)) ? real : "";
}

std::string PathUnder(std::string_view root, std::string_view path) {
  while (root.ends_with('/')) root.remove_suffix(1);
  return fmt::format("{}{}", root, path);
}

std::string AbsolutePath(const std::string& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  return error ? path : absolute.string();
}

std::string DirectoryOf(const std::string& path) {
  return fs::path(AbsolutePath(path)).parent_path();
}

}  // namespace gpuward
