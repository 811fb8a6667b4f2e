#include "kube/cdi/hook_installer.h"

#include <sys/statvfs.h>

#include "base/system/process.h"
#include "base/text/strings.h"

namespace gpuward::kube::cdi {
namespace {

constexpr std::string_view kProgram = "gpuward-cdi-hook";
constexpr std::size_t kMaxProgramBytes = std::size_t{256} << 20;

bool IsMountedNoexec(const std::string& path) {
  struct statvfs mount{};
  return statvfs(path.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0;
}

}  // namespace

Result<std::string> HookInstaller::Install() {
  if (stamp_ && ReadFileStamp(path_) == stamp_) return path_;
  for (const std::string& directory : directories_) {
    TRY(MakeDirectories(directory, 0755));
    // The runtime clears the flag on a pod's volume, so only the view of the host shows it.
    if (IsMountedNoexec(PathUnder(sysroot_, directory))) continue;
    path_ = fmt::format("{}/{}", directory, kProgram);
    TRY(ReplaceFile(path_, TRY(ReadFile(PathBesideProgram(kProgram), kMaxProgramBytes)), 0755));
    stamp_ = ReadFileStamp(path_);
    return path_;
  }
  return Fail(fmt::format("{} are both mounted noexec", Join(directories_, " and ")),
              "put the state directory on a file system that allows programs to run");
}

}  // namespace gpuward::kube::cdi
