// gpuward-probe: the only program that calls a GPU driver. The agent starts it.

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "base/process.h"
#include "probe/nvidia/driver.h"
#include "probe/server.h"

int main(int argc, char** argv) {
  using namespace gpuward;
  return RunProgram([&]() -> Result<ExitStatus> {
    struct stat channel{};
    if (argc != 3 || argv[1] != Word(Vendor::kNvidia) || fstat(kChannelFd, &channel) != 0 ||
        !S_ISSOCK(channel.st_mode)) {
      return Refuse("gpuward-probe is not for running by hand", "run `gpuward agent`");
    }
    // The probe ends when its channel closes. This makes sure that a stopped one gets to see that.
    prctl(PR_SET_PDEATHSIG, SIGCONT);
    signal(SIGPIPE, SIG_IGN);
    // A GPU that crashes its probe is tried again and again. That must not fill a disk.
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);

    probe::Serve(*probe::nvidia::MakeDriver(argv[2]), kChannelFd);
    return ExitStatus::kDone;
  });
}
