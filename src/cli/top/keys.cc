#include "cli/top/keys.h"

#include <algorithm>

#include "base/text/unicode.h"
#include "cli/top/panes.h"
#include "cli/top/signalling.h"

namespace gpuward::cli::top {
namespace {

constexpr std::size_t kMaxFilterBytes = 60;
constexpr int kStepToEnd = 1 << 24;
constexpr KeyCode kControlU = 0x15;

/// Updates the cursor's index, and returns whether the selected row still exists.
template <typename Row>
bool TrackCursor(const std::vector<Row>& rows, ListState& list) {
  const Row* selected = SelectedRow(rows, list);
  if (selected) list.cursor_index = selected - rows.data();
  return selected != nullptr;
}

template <typename Row>
void Move(const std::vector<Row>& rows, ListState& list, int by) {
  if (rows.empty()) return;
  // If the selected row has gone, the first step selects the row that took its place.
  if (!TrackCursor(rows, list) && std::abs(by) == 1) by = 0;
  list.cursor_index =
      std::clamp(static_cast<int>(list.cursor_index) + by, 0, static_cast<int>(rows.size()) - 1);
  list.cursor = rows[list.cursor_index].Id();
}

std::vector<ProcessRow> Processes(const TopData& data, const ViewState& view) {
  return data.node ? ProcessRows(*data.node, data.command_lines, view.processes)
                   : std::vector<ProcessRow>();
}

/// Returns how many rows down a key moves, or 0 for any other key.
int StepOf(KeyCode key, const ViewState& view) {
  const int page = std::max(view.size.height / 3, 2);
  switch (key) {
    case kUp:
    case 'k':
      return -1;
    case kDown:
    case 'j':
      return 1;
    case kPageUp:
      return -page;
    case kPageDown:
      return page;
    case kHome:
      return -kStepToEnd;
    case kEnd:
      return kStepToEnd;
    default:
      return 0;
  }
}

void Navigate(int down, int right, const TopData& data, ViewState& view) {
  if (view.page == TopPage::kFleet) {
    Move(FleetRows(data.fleet->nodes, view.nodes), view.nodes, down);
  } else if (view.page == TopPage::kDetail) {
    if (right != 0) Move(NodeLayout(data, view).devices, view.gpus, right);
    view.scroll = std::clamp(view.scroll + down, 0, DetailScrollLimit(data, view));
  } else if (view.on_processes) {
    if (down != 0) Move(Processes(data, view), view.processes, down);
  } else {
    const NodeLayout layout(data, view);
    Move(layout.devices, view.gpus, down * std::max(layout.per_line, 1) + right);
  }
}

void EditFilter(KeyCode key, ViewState& view) {
  std::string& filter = view.Focused().filter;
  if (key == kEscape || key == kControlU) filter.clear();
  if (key == kEscape || key == kEnter) view.overlay = Overlay::kNone;
  if (key == kBackspace && !filter.empty())
    filter.resize(TruncateToBytes(filter, filter.size() - 1).size());
  if (key < kUp && !IsControl(key)) AppendCharacter(filter, key);
  filter.resize(TruncateToBytes(filter, kMaxFilterBytes).size());
}

KeyEffect Confirm(KeyCode key, ViewState& view) {
  if (key == kLeft || key == kRight || key == '\t') {
    view.signal = (view.signal + (key == kLeft ? kSignals.size() - 1 : 1)) % kSignals.size();
    return KeyEffect::kNone;
  }
  view.overlay = Overlay::kNone;
  if (key == 'y') return KeyEffect::kSignal;
  view.notice = "No signal was sent.";
  return KeyEffect::kNone;
}

KeyEffect OpenProcess(Overlay overlay, const TopData& data, ViewState& view) {
  const std::vector<ProcessRow> rows = Processes(data, view);
  const ProcessRow* row = SelectedRow(rows, view.processes);
  if (view.page != TopPage::kNode || !view.on_processes || !row) {
    view.notice = data.fleet ? "Processes can be signalled only on their own node."
                             : "No process is selected: use Tab and the arrows.";
    return KeyEffect::kNone;
  }
  if (const Result<> allowed = CheckSignallable(data, *row->process);
      overlay == Overlay::kSignal && !allowed) {
    view.notice = fmt::format("Cannot signal {}: {}.", row->process->pid, allowed.error().message);
    return KeyEffect::kNone;
  }
  view.dialog_process = *row->process;
  view.signal = 0;
  view.overlay = overlay;
  return overlay == Overlay::kSignal ? KeyEffect::kConfirm : KeyEffect::kNone;
}

void Open(const TopData& data, ViewState& view) {
  if (view.page == TopPage::kFleet) {
    if (!TrackCursor(FleetRows(data.fleet->nodes, view.nodes), view.nodes)) return;
    view.open_node = view.nodes.cursor;
    view.page = TopPage::kNode;
    view.gpus = {.order = view.gpus.order, .reversed = view.gpus.reversed};
  } else if (view.page == TopPage::kNode && view.on_processes) {
    OpenProcess(Overlay::kProcess, data, view);
  } else if (!NodeLayout(data, view).devices.empty()) {
    view.page = view.page == TopPage::kNode ? TopPage::kDetail : TopPage::kNode;
    view.scroll = 0;
  }
}

void GoBack(const TopData& data, ViewState& view) {
  if (view.page == TopPage::kDetail) {
    view.page = TopPage::kNode;
  } else if (!view.Focused().filter.empty()) {
    view.Focused().filter.clear();
  } else if (data.fleet) {
    view.page = TopPage::kFleet;
    view.open_node.clear();
  } else {
    view.on_processes = false;
  }
}

void SwitchLists(const TopData& data, ViewState& view) {
  if (view.page != TopPage::kNode || !data.node ||
      data.node->processes_shown == ProcessVisibility::kNone)
    return;
  view.on_processes = !view.on_processes;
  if (view.on_processes) Move(Processes(data, view), view.processes, 0);
}

void SortByNext(ViewState& view) {
  ListState& list = view.Focused();
  std::size_t count = kEnumNames<GpuOrder>.size();
  if (&list == &view.nodes) count = kEnumNames<NodeOrder>.size();
  if (&list == &view.processes) count = kEnumNames<ProcessOrder>.size();
  list.order = (list.order + 1) % count;
}

KeyEffect HandlePageKey(KeyCode key, const TopData& data, ViewState& view) {
  switch (key) {
    case 'q':
      return KeyEffect::kQuit;
    case 'x':
      return OpenProcess(Overlay::kSignal, data, view);
    case kLeft:
    case kRight:
      Navigate(0, key == kLeft ? -1 : 1, data, view);
      break;
    case kEnter:
      Open(data, view);
      break;
    case kEscape:
    case kBackspace:
      GoBack(data, view);
      break;
    case '\t':
      SwitchLists(data, view);
      break;
    case '?':
    case 'h':
      view.overlay = Overlay::kHelp;
      break;
    case '/':
      if (view.page != TopPage::kDetail) view.overlay = Overlay::kFilter;
      break;
    case 's':
      SortByNext(view);
      break;
    case 'r':
      view.Focused().reversed = !view.Focused().reversed;
      break;
    case 'p':
      view.unfolded = !view.unfolded;
      break;
    case 'g':
      view.graph_metric =
          kAllValues<GraphMetric>[(static_cast<std::size_t>(view.graph_metric) + 1) %
                                  kAllValues<GraphMetric>.size()];
      break;
    case '+':
    case '=':
      view.span = std::max<std::size_t>(view.span, 1) - 1;
      break;
    case '-':
      view.span = std::min(view.span + 1, kSpans.size() - 1);
      break;
    default:
      if (const int down = StepOf(key, view); down != 0) Navigate(down, 0, data, view);
  }
  return KeyEffect::kNone;
}

}  // namespace

KeyEffect HandleKey(KeyCode key, const TopData& data, ViewState& view) {
  view.notice.clear();
  KeyEffect effect = KeyEffect::kNone;
  if (view.overlay == Overlay::kNone) {
    effect = HandlePageKey(key, data, view);
  } else if (view.overlay == Overlay::kSignal) {
    effect = Confirm(key, view);
  } else if (view.overlay == Overlay::kFilter) {
    EditFilter(key, view);
    if (view.on_processes) Move(Processes(data, view), view.processes, 0);
  } else {
    view.overlay = Overlay::kNone;
  }
  UpdateCursors(data, view);
  return effect;
}

void UpdateCursors(const TopData& data, ViewState& view) {
  if (view.page == TopPage::kFleet) {
    Move(FleetRows(data.fleet->nodes, view.nodes), view.nodes, 0);
    return;
  }
  if (!data.node) return;
  if (data.node->processes_shown == ProcessVisibility::kNone) view.on_processes = false;
  TrackCursor(Processes(data, view), view.processes);
  const NodeLayout layout(data, view);
  if (TrackCursor(layout.devices, view.gpus) || view.page == TopPage::kDetail) return;
  // If the selected partition or tile has been folded away, the cursor moves to its GPU.
  const std::vector<DeviceRow> all = DeviceRows(data.node->gpus, data.node->drain, view.gpus, true);
  if (const DeviceRow* part = SelectedRow(all, view.gpus))
    view.gpus.cursor = part->gpu->identity.uuid;
  Move(layout.devices, view.gpus, 0);
}

}  // namespace gpuward::cli::top
