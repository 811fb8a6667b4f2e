#include "probe/controls.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/system/file.h"
#include "base/system/signal_blocker.h"

namespace gpuward::probe {

void ServeControls(VendorControls& controls, int channel) {
  // After the agent has closed the socket, a hung call must not take effect later, so the process
  // exits.
  std::thread([channel] {
    const SignalBlocker so_that_the_main_thread_decides;
    pollfd end{channel, POLLRDHUP, 0};
    TEMP_FAILURE_RETRY(poll(&end, 1, -1));
    alarm(1);
  }).detach();

  std::array<char, 4096> packet;
  for (ssize_t size = 0;
       (size = TEMP_FAILURE_RETRY(read(channel, packet.data(), packet.size()))) > 0;) {
    const auto step =
        wire::FromBytes<wire::ControlRequest>({packet.data(), static_cast<std::size_t>(size)});
    if (!step) return;
    wire::ControlReply result;
    if (step->apply) {
      if (const Result<> applied = controls.Apply(step->gpu, step->instruction); !applied)
        result.failure = applied.error();
    }
    result.setting = controls.Read(step->gpu, step->instruction);
    if (!WriteAll(channel, wire::ToBytes(result))) return;
  }
}

}  // namespace gpuward::probe
