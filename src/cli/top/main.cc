// gpuward-top, which gpuward executes for `gpuward top`.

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

/// The timeout is a little over a feed's poll interval, so that a new answer usually triggers the
/// next frame. A large fleet gets fewer frames, because each costs more.
std::chrono::milliseconds FrameTimeout(const TopData& data, const ViewState& view) {
  const std::size_t nodes = view.page == TopPage::kFleet ? data.fleet->nodes.size() : 0;
  return std::chrono::milliseconds(std::clamp<std::size_t>(nodes / 2, 1200, 5000));
}

void RunEventLoop(Display& display, DataFeed& feed, CallbackQueue& callbacks, TopData& data,
                  ViewState& view) {
  bool confirming = false;
  for (;;) {
    callbacks.RunCallbacks();
    data.AdvanceTo(SinceBoot());
    data.clock = std::chrono::system_clock::now();
    feed.Update(view);
    view.size = display.GetSize();
    UpdateCursors(data, view);
    display.Show(DrawFrame(data, view));
    if (std::exchange(confirming, false)) Display::DropKeys();

    if (!display.Wait(callbacks.Descriptor(), FrameTimeout(data, view))) return;
    // Keys act on the data that was on the screen when they were pressed.
    for (std::optional<KeyCode> key; !confirming && (key = display.NextKey());) {
      const KeyEffect effect = HandleKey(*key, data, view);
      if (effect == KeyEffect::kQuit) return;
      if (effect == KeyEffect::kSignal)
        view.notice = RecordAndSendSignal(data, view.dialog_process, kSignals[view.signal]);
      confirming = effect == KeyEffect::kConfirm;
    }
  }
}

Result<ExitStatus> Top(const DelegatedCommand& call) {
  const CommonOptions& common = call.common;
  if (call.name != "top") return BadInput("this program runs only `gpuward top`");
  TRY(Display::Check());
  signal(SIGPIPE, SIG_IGN);

  const bool of_fleet = common.TargetsFleet();
  CallbackQueue callbacks;
  TopData data{.boot_id = BootId(), .pid_namespace = OwnPidNamespace()};
  const auto feed = TRY((of_fleet ? OpenFleetFeed : OpenLocalFeed)(common, callbacks, data));
  const auto display = TRY(Display::Open());
  ViewState view{.unicode = display->Unicode(),
                 .page = of_fleet ? TopPage::kFleet : TopPage::kNode};
  RunEventLoop(*display, *feed, callbacks, data, view);
  return ExitStatus::kDone;
}

}  // namespace
}  // namespace gpuward::cli::top

int main(int argc, char** argv) {
  using namespace gpuward;
  const int status =
      RunProgram([&] { return cli::RunCommandLine({argv + 1, argv + argc}, cli::top::Top); });
  // This skips `exit`, whose destructors could tear down a library that a worker thread still uses.
  std::fflush(nullptr);
  std::_Exit(status);
}
