// gpuward-top, which gpuward becomes for `gpuward top`.

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "base/time/clock.h"
#include "cli/command_line.h"
#include "cli/top/display.h"
#include "cli/top/feed.h"
#include "cli/top/panes.h"
#include "cli/top/signalling.h"
#include "host/procfs.h"

namespace gpuward::cli::top {
namespace {

/// A little over a feed's pause, so that as a rule its answer is what brings the next frame. Frames
/// of a large fleet cost more, and are fewer.
std::chrono::milliseconds LongestWait(const Scene& scene, const View& view) {
  const std::size_t nodes = view.page == Page::kFleet ? scene.fleet->nodes.size() : 0;
  return std::chrono::milliseconds(std::clamp<std::size_t>(nodes / 2, 1200, 5000));
}

std::string SignalSubject(const Scene& scene, const View& view) {
  const Signal& signal = kSignals[view.signal];
  Result<> sent = CheckSignallable(scene, view.subject);
  if (sent) sent = SendSignal(view.subject, signal.number);
  return sent ? fmt::format("Sent SIG{} to {}.", signal.name, view.subject.pid)
              : fmt::format("Cannot signal {}: {}.", view.subject.pid, sent.error().message);
}

void Interact(Display& display, Feed& feed, Inbox& inbox, Scene& scene, View& view) {
  bool asking = false;
  for (;;) {
    inbox.Deliver();
    scene.MoveTo(SinceBoot());
    scene.clock = std::chrono::system_clock::now();
    feed.Supply(view);
    view.size = display.Extent();
    FollowCursors(scene, view);
    display.Show(DrawFrame(scene, view));
    if (std::exchange(asking, false)) Display::DropKeys();

    if (!display.Wait(inbox.Descriptor(), LongestWait(scene, view))) return;
    // Keys act on the scene that was on the screen when they were pressed.
    for (std::optional<Key> key; !asking && (key = display.NextKey());) {
      const Effect effect = Press(*key, scene, view);
      if (effect == Effect::kQuit) return;
      if (effect == Effect::kSignal) view.notice = SignalSubject(scene, view);
      asking = effect == Effect::kAsk;
    }
  }
}

Result<ExitStatus> Top(const FleetCall& call) {
  const Invocation& invocation = call.invocation;
  if (call.command != "top") return BadInput("this program is only `gpuward top`");
  TRY(Display::Check());
  signal(SIGPIPE, SIG_IGN);

  const bool of_fleet = MeansFleet(invocation);
  Inbox inbox;
  Scene scene{.boot_id = BootId(), .pid_namespace = OwnPidNamespace()};
  const auto feed = TRY((of_fleet ? OpenFleetFeed : OpenLocalFeed)(invocation, inbox, scene));
  const auto display = TRY(Display::Open());
  View view{.unicode = display->Unicode(), .page = of_fleet ? Page::kFleet : Page::kNode};
  Interact(*display, *feed, inbox, scene, view);
  return ExitStatus::kDone;
}

}  // namespace
}  // namespace gpuward::cli::top

int main(int argc, char** argv) {
  using namespace gpuward;
  const int status =
      RunProgram([&] { return cli::RunCommandLine({argv + 1, argv + argc}, cli::top::Top); });
  // A thread may still be waiting for an answer, in a library that `exit` would take apart.
  std::fflush(nullptr);
  std::_Exit(status);
}
