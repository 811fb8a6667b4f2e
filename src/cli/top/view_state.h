// Everything that the user has chosen in `top`: the page, the sort orders and the cursors. Only the
// main thread uses it.
#pragma once

#include <optional>
#include <string>

#include "cli/top/canvas.h"
#include "cli/top/history.h"

namespace gpuward::cli::top {

enum class GpuOrder : std::uint8_t { kIndex, kUtilization, kMemory, kPower, kTemperature, kHealth };
constexpr auto EnumNamesOf(GpuOrder) {
  return NameList("index", "utilization", "memory", "power", "temperature", "health");
}

enum class ProcessOrder : std::uint8_t {
  kGpu,
  kMemory,
  kUtilization,
  kPid,
  kUser,
  kOwner,
  kName,
  kIdle,
  kCpu,
  kAge
};
constexpr auto EnumNamesOf(ProcessOrder) {
  return NameList("GPU", "memory", "utilization", "PID", "user", "job or pod", "name", "idle time",
                  "CPU", "age");
}

enum class NodeOrder : std::uint8_t { kName, kHealth, kUtilization, kFree, kPower };
constexpr auto EnumNamesOf(NodeOrder) {
  return NameList("name", "health", "utilization", "free GPUs", "power");
}

/// The cursor, sort order and filter of one list.
struct ListState {
  /// The ID of the selected row, so that the cursor stays with that row when the list is reordered.
  std::string cursor = {};
  std::size_t cursor_index = 0;  ///< The selected row's current or last position.
  std::size_t order = 0;         ///< A `GpuOrder`, `ProcessOrder` or `NodeOrder`.
  bool reversed = false;
  std::string filter = {};
};

enum class TopPage { kFleet, kNode, kDetail };
/// The dialog or prompt that is open above the page, and receives the keys.
enum class Overlay { kNone, kFilter, kHelp, kProcess, kSignal };

struct ViewState {
  /// Returns the list that the keys act on.
  template <typename Self>
  auto& Focused(this Self& self) {
    if (self.page == TopPage::kFleet) return self.nodes;
    return self.on_processes && self.page == TopPage::kNode ? self.processes : self.gpus;
  }

  Dimensions size = {};
  bool unicode = true;
  TopPage page = TopPage::kNode;
  Overlay overlay = Overlay::kNone;
  std::string open_node = {};  ///< The fleet's node that the user has opened, if any.
  ListState nodes = {};
  ListState gpus = {};
  ListState processes = {};
  bool on_processes = false;
  bool unfolded = false;  ///< Every device gets a row, even if the list must then scroll.
  GraphMetric graph_metric = GraphMetric::kUtilization;
  std::size_t span = 1;         ///< An index into `kSpans`.
  int scroll = 0;               ///< How many lines the detail page is scrolled down.
  Process dialog_process = {};  ///< The process in the dialog, as it was when the dialog opened.
  std::size_t signal = 0;       ///< An index into `kSignals`.
  std::string notice = {};      ///< A message that the footer shows until the next key.
};

}  // namespace gpuward::cli::top
