// All that the user has chosen: what is shown, in what order, and where the cursors are.
#pragma once

#include <optional>
#include <string>

#include "cli/top/canvas.h"
#include "cli/top/history.h"

namespace gpuward::cli::top {

enum class GpuOrder : std::uint8_t { kIndex, kUtilization, kMemory, kPower, kTemperature, kHealth };
constexpr auto WordsOf(GpuOrder) {
  return Words("index", "utilization", "memory", "power", "temperature", "health");
}

enum class ProcessOrder : std::uint8_t { kGpu, kMemory, kUtilization, kPid, kUser, kOwner, kName };
constexpr auto WordsOf(ProcessOrder) {
  return Words("GPU", "memory", "utilization", "PID", "user", "job or pod", "name");
}

enum class NodeOrder : std::uint8_t { kName, kHealth, kUtilization, kFree, kPower };
constexpr auto WordsOf(NodeOrder) {
  return Words("name", "health", "utilization", "free GPUs", "power");
}

struct Listing {
  /// The ID of the chosen row, so that the cursor stays with it however the list moves.
  std::string cursor = {};
  std::size_t place = 0;  ///< Where that row is, or last was.
  std::size_t order = 0;  ///< A value of the list's own enum.
  bool reversed = false;
  std::string filter = {};
};

enum class Page { kFleet, kNode, kDetail };
enum class Overlay { kNone, kFilter, kHelp, kProcess, kSignal };

struct View {
  /// The one that the keys move in.
  template <typename Self>
  auto& Focused(this Self& self) {
    if (self.page == Page::kFleet) return self.nodes;
    return self.on_processes && self.page == Page::kNode ? self.processes : self.gpus;
  }

  Size size = {};
  bool unicode = true;
  Page page = Page::kNode;
  Overlay overlay = Overlay::kNone;
  std::string open_node = {};  ///< Of a fleet.
  Listing nodes = {};
  Listing gpus = {};
  Listing processes = {};
  bool on_processes = false;
  bool unfolded = false;  ///< Every device has a row, even if they then have to scroll.
  Graphed graphed = Graphed::kUtilization;
  std::size_t span = 1;     ///< In `kSpans`.
  int scroll = 0;           ///< Of the detail page.
  Process subject = {};     ///< Of the overlay, as it was when that was opened.
  std::size_t signal = 0;   ///< In `kSignals`.
  std::string notice = {};  ///< Shown until the next key.
};

}  // namespace gpuward::cli::top
