#include "probe/controls.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/file.h"
#include "base/uninterrupted.h"

namespace gpuward::probe {

void Obey(Controls& controls, int channel) {
  // Once the agent has given up, a call that hangs must not get to act later.
  std::thread([channel] {
    const Uninterrupted so_that_the_main_thread_decides;
    pollfd end{channel, POLLRDHUP, 0};
    TEMP_FAILURE_RETRY(poll(&end, 1, -1));
    alarm(1);
  }).detach();

  std::array<char, 4096> packet;
  for (ssize_t size = 0;
       (size = TEMP_FAILURE_RETRY(read(channel, packet.data(), packet.size()))) > 0;) {
    const auto step =
        snapshot::FromBytes<snapshot::Step>({packet.data(), static_cast<std::size_t>(size)});
    if (!step) return;
    snapshot::StepResult result;
    if (step->apply) {
      if (const Checked<> applied = controls.Apply(step->gpu, step->order); !applied)
        result.failure = applied.error();
    }
    result.knob = controls.Read(step->gpu, step->order);
    if (!WriteAll(channel, snapshot::ToBytes(result))) return;
  }
}

}  // namespace gpuward::probe
