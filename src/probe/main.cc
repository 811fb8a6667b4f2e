// gpuward-probe: the only program that calls a GPU driver. The agent starts it, as
//   gpuward-probe VENDOR LIBRARY SYSROOT PROC_ROOT KERNEL_STAND_IN [NVIDIA_SMI]
// of which the libraries and the tool may be empty. With the tool it makes changes, and reads
// nothing else.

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

/// In a container that has the host's files, the loader knows nothing of the host's driver.
std::string LibraryFor(Vendor vendor, const std::string& library, const std::string& sysroot) {
  if (!TraitsOf(vendor).uses_nvml || library != "libnvidia-ml.so.1") return library;
  const auto install = sysroot == "/" ? std::nullopt : FindNvidiaInstall(sysroot, "");
  return install ? Under(sysroot, install->nvml) : library;
}

std::unique_ptr<VendorDriver> MakeDriver(Vendor vendor, const std::string& library, drm::HostPaths paths) {
  switch (vendor) {
    case Vendor::kNvidia: return nvidia::MakeDriver(library);
    case Vendor::kAmd: return amd::MakeDriver(std::move(paths));
    case Vendor::kIntel:
  RaiseDescriptorLimit();  // xe's PMU takes two for each engine of each virtual function.
  return intel::MakeDriver(std::move(paths), library);
  }
  std::unreachable();
}

std::unique_ptr<VendorControls> MakeControls(Vendor vendor, const std::string& library,
                                       const std::string& sysroot, const std::string& tool) {
  switch (vendor) {
    case Vendor::kNvidia: return nvidia::MakeControls(library, tool);
    case Vendor::kAmd: return amd::MakeControls(sysroot);
    case Vendor::kIntel: return intel::MakeControls(sysroot);
  }
  std::unreachable();
}

}  // namespace
}  // namespace gpuward::probe

int main(int argc, char** argv) {
  using namespace gpuward;
  return RunProgram([&]() -> Result<ExitStatus> {
    struct stat channel{};
    const auto vendor = argc == 6 || argc == 7 ? FromWord<Vendor>(argv[1]) : std::nullopt;
    if (!vendor || fstat(kChannelFd, &channel) != 0 || !S_ISSOCK(channel.st_mode)) {
      return BadInput("gpuward-probe is not for running by hand", "run `gpuward agent`");
    }
    // The probe ends when its channel closes. This makes sure that a stopped one gets to see that.
    prctl(PR_SET_PDEATHSIG, SIGCONT);
    signal(SIGPIPE, SIG_IGN);
    // A GPU that crashes its probe is tried again and again. That must not fill a disk.
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);

    if (*argv[5] != '\0') TRY(probe::drm::UseStandIn(argv[5]));
    const std::string library = probe::LibraryFor(*vendor, argv[2], argv[3]);
    if (argc == 7) {
      probe::ServeControls(*probe::MakeControls(*vendor, library, argv[3], argv[6]), kChannelFd);
    } else {
      probe::Serve(*probe::MakeDriver(*vendor, library, {argv[3], argv[4]}), kChannelFd);
    }
    return ExitStatus::kDone;
  });
}
