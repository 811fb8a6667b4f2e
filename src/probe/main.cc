// gpuward-probe is the only program that calls a GPU driver. The agent starts it as:
//
//   gpuward-probe VENDOR LIBRARY SYSROOT PROC_ROOT KERNEL_STAND_IN [NVIDIA_SMI]
//
// LIBRARY, KERNEL_STAND_IN and NVIDIA_SMI may be empty. If the last argument is present, the probe
// changes settings and does not read rounds.

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "base/system/process.h"
#include "host/nvidia_files.h"
#include "probe/amd/controls.h"
#include "probe/amd/driver.h"
#include "probe/drm/kernel.h"
#include "probe/intel/controls.h"
#include "probe/intel/driver.h"
#include "probe/nvidia/controls.h"
#include "probe/nvidia/driver.h"
#include "probe/server.h"

namespace gpuward::probe {
namespace {

/// In a container that mounts the host's files, the dynamic loader cannot find the host's NVML.
std::string LibraryFor(Vendor vendor, const std::string& library, const std::string& sysroot) {
  if (!TraitsOf(vendor).uses_nvml || library != "libnvidia-ml.so.1") return library;
  const auto install = sysroot == "/" ? std::nullopt : FindNvidiaInstall(sysroot, "");
  return install ? PathUnder(sysroot, install->nvml) : library;
}

/// gpuward's image has no nvidia-smi, so in a container the host's program is used. The dynamic
/// loader cannot find the host's NVML for that program either, unless it is preloaded.
nvidia::ResetTool ResetToolFor(const std::string& tool, const std::string& library,
                               const std::string& sysroot) {
  if (!tool.empty() || sysroot == "/") return {.path = tool};
  return {.path = FindNvidiaSmi(sysroot, library), .preload = library};
}

/// Serves the agent with a vendor's controls if `tool` is set, and otherwise with its driver.
void ServeVendor(Vendor vendor, const std::string& library, const drm::HostPaths& paths,
                 const char* tool) {
  switch (vendor) {
    case Vendor::kNvidia:
      if (tool) {
        ServeControls(*nvidia::MakeControls(library, ResetToolFor(tool, library, paths.sysroot)),
                      kChannelFd);
      } else {
        Serve(*nvidia::MakeDriver(library, paths.sysroot), kChannelFd);
      }
      break;
    case Vendor::kAmd:
      if (tool) {
        ServeControls(*amd::MakeControls(paths.sysroot), kChannelFd);
      } else {
        Serve(*amd::MakeDriver(paths), kChannelFd);
      }
      break;
    case Vendor::kIntel:
      if (tool) {
        ServeControls(*intel::MakeControls(paths.sysroot), kChannelFd);
      } else {
        // xe's PMU needs two descriptors for each engine of each virtual function.
        RaiseDescriptorLimit();
        Serve(*intel::MakeDriver(paths, library), kChannelFd);
      }
      break;
  }
}

}  // namespace
}  // namespace gpuward::probe

int main(int argc, char** argv) {
  using namespace gpuward;
  return RunProgram([&]() -> Result<ExitStatus> {
    struct stat channel{};
    const auto vendor = argc == 6 || argc == 7 ? ParseEnum<Vendor>(argv[1]) : std::nullopt;
    if (!vendor || fstat(kChannelFd, &channel) != 0 || !S_ISSOCK(channel.st_mode)) {
      return BadInput("gpuward-probe is started by the agent, and is not for running by hand",
                      "run `gpuward agent`");
    }
    // The probe exits when its channel closes. SIGCONT lets a stopped probe notice the closure.
    prctl(PR_SET_PDEATHSIG, SIGCONT);
    signal(SIGPIPE, SIG_IGN);
    // The agent keeps retrying a GPU that crashes its probe, so core dumps could fill the disk.
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);

    if (*argv[5] != '\0') TRY(probe::drm::UseStandIn(argv[5]));
    const std::string library = probe::LibraryFor(*vendor, argv[2], argv[3]);
    probe::ServeVendor(*vendor, library, {argv[3], argv[4]}, argc == 7 ? argv[6] : nullptr);
    return ExitStatus::kDone;
  });
}
