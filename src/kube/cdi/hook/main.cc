// gpuward-cdi-hook, which the container runtime runs as it creates a container with NVIDIA's
// driver. It enters the driver's libraries in the container's ld.so.cache, or the image's CUDA
// compatibility libraries where those apply.
//
// It runs as root among the host's files, so it writes only to the image's own /etc, and follows
// none of the image's links on the way there.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <span>

#include "base/system/file.h"
#include "kube/apiserver/json.h"
#include "kube/cdi/hook/cuda_compat.h"
#include "kube/cdi/hook/ld_cache.h"

namespace gpuward::kube::cdi {
namespace {

constexpr std::size_t kMaxFileBytes = std::size_t{16} << 20;

/// The runtime writes the container's state to stdin, as the OCI runtime specification defines it.
Result<std::string> FindContainerRoot() {
  const DocumentValue state = TRY(ParseJson(TRY(ReadAll(STDIN_FILENO, kMaxFileBytes, "stdin"))));
  const std::string bundle = TRY(TRY(state.Member("bundle"))->Text());
  const DocumentValue config =
      TRY(ParseJson(TRY(ReadFile(bundle + "/config.json", kMaxFileBytes))));
  const std::string root = TRY(TRY(TRY(config.Member("root"))->Member("path"))->Text());
  return root.starts_with('/') ? root : fmt::format("{}/{}", bundle, root);
}

/// Makes the directory if need be. Fails for a link, and for a volume that is mounted there.
Result<> PrepareImageDirectory(const std::string& root, std::string_view path) {
  const std::string directory = PathUnder(root, path);
  if (mkdir(directory.c_str(), 0755) == 0) chmod(directory.c_str(), 0755);
  struct stat of_root{};
  struct stat of_directory{};
  if (stat(root.c_str(), &of_root) != 0 || lstat(directory.c_str(), &of_directory) != 0)
    return FailWithErrno("cannot use {}", directory);
  if (!S_ISDIR(of_directory.st_mode) || of_directory.st_dev != of_root.st_dev)
    return Fail(fmt::format("the container's {} is not a directory of its image", path));
  return {};
}

/// The image may have any kind of file under the temporary name that `ReplaceFile` writes first.
Result<> ReplaceImageFile(const std::string& path, std::string_view bytes) {
  const std::string draft = path + ".new";
  if (unlink(draft.c_str()) != 0 && errno != ENOENT)
    return FailWithErrno("cannot remove {}", draft);
  return ReplaceFile(path, bytes, 0644);
}

Result<std::string> ReadLdCache(const std::string& root) {
  const std::string real = RealPathUnder(root, "/etc/ld.so.cache");
  if (real.empty()) return "";
  const std::string path = PathUnder(root, real);
  if (struct stat status{}; lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return Fail("the container's /etc/ld.so.cache is not a regular file");
  const Fd file = TRY(Open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  return ReadAll(file.Get(), kMaxFileBytes, path);
}

Result<> UpdateLdCache(std::string_view driver_version, std::span<char*> driver_libraries) {
  const std::string root = TRY(FindContainerRoot());
  TRY(PrepareImageDirectory(root, "/etc"));
  LibraryPaths libraries;
  for (const std::string path : driver_libraries)
    libraries[path.substr(path.rfind('/') + 1)] = path;
  const std::optional<std::string> compat = FindUsableCudaCompat(root, driver_version);
  if (compat) {
    for (const std::string& name : ListDirectory(PathUnder(root, *compat))) {
      if (name.contains(".so")) libraries[name] = fmt::format("{}/{}", *compat, name);
    }
  }
  TRY(ReplaceImageFile(root + "/etc/ld.so.cache",
                       TRY(AddToLdCache(TRY(ReadLdCache(root)), libraries))));
  if (!compat) return {};
  // This keeps the compatibility libraries first if the container runs ldconfig itself.
  TRY(PrepareImageDirectory(root, "/etc/ld.so.conf.d"));
  return ReplaceImageFile(root + "/etc/ld.so.conf.d/00-compat-gpuward.conf", *compat + "\n");
}

}  // namespace
}  // namespace gpuward::kube::cdi

int main(int argc, char** argv) {
  using namespace gpuward;
  return RunProgram([&]() -> Result<ExitStatus> {
    const std::span arguments(argv, argc);
    if (arguments.size() < 3)
      return BadInput("gpuward-cdi-hook needs a driver's version and its libraries",
                      "it is run by the container runtime, from a CDI spec of `gpuward kube`");
    // A failure must not stop the container, because its loader can find the driver without a
    // cache.
    if (const Result<> updated = kube::cdi::UpdateLdCache(arguments[1], arguments.subspan(2));
        !updated)
      fmt::print(stderr, "gpuward-cdi-hook: {}\n", MessageWithHint(updated.error()));
    return ExitStatus::kDone;
  });
}
