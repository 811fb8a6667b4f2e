#include "cli/top/keys.h"

#include <algorithm>

#include "base/text/unicode.h"
#include "cli/top/panes.h"
#include "cli/top/signalling.h"

namespace gpuward::cli::top {
namespace {

constexpr std::size_t kLongestFilter = 60;
constexpr int kFar = 1 << 24;
constexpr Key kControlU = 0x15;

/// Tells whether its row is still there.
template <typename Row>
bool Follow(const std::vector<Row>& rows, Listing& listing) {
  const Row* chosen = Chosen(rows, listing);
  if (chosen) listing.place = chosen - rows.data();
  return chosen != nullptr;
}

template <typename Row>
void Move(const std::vector<Row>& rows, Listing& listing, int by) {
  if (rows.empty()) return;
  // The first step from a row that has gone lands where it was.
  if (!Follow(rows, listing) && std::abs(by) == 1) by = 0;
  listing.place =
      std::clamp(static_cast<int>(listing.place) + by, 0, static_cast<int>(rows.size()) - 1);
  listing.cursor = rows[listing.place].Id();
}

std::vector<ProcessRow> Processes(const Scene& scene, const View& view) {
  return scene.node ? ProcessRows(*scene.node, view.processes) : std::vector<ProcessRow>();
}

/// How far down a key goes, or 0.
int StepOf(Key key, const View& view) {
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
      return -kFar;
    case kEnd:
      return kFar;
    default:
      return 0;
  }
}

void Navigate(int down, int right, const Scene& scene, View& view) {
  if (view.page == Page::kFleet) {
    Move(NodeRows(scene.fleet->nodes, view.nodes), view.nodes, down);
  } else if (view.page == Page::kDetail) {
    if (right != 0) Move(NodeLayout(scene, view).devices, view.gpus, right);
    view.scroll = std::clamp(view.scroll + down, 0, DetailScrollLimit(scene, view));
  } else if (view.on_processes) {
    if (down != 0) Move(Processes(scene, view), view.processes, down);
  } else {
    const NodeLayout layout(scene, view);
    Move(layout.devices, view.gpus, down * std::max(layout.across, 1) + right);
  }
}

void EditFilter(Key key, View& view) {
  std::string& filter = view.Focused().filter;
  if (key == kEscape || key == kControlU) filter.clear();
  if (key == kEscape || key == kEnter) view.overlay = Overlay::kNone;
  if (key == kBackspace && !filter.empty())
    filter.resize(CutToBytes(filter, filter.size() - 1).size());
  if (key < kUp && !IsControl(key)) AppendCharacter(filter, key);
  filter.resize(CutToBytes(filter, kLongestFilter).size());
}

Effect Confirm(Key key, View& view) {
  if (key == kLeft || key == kRight || key == '\t') {
    view.signal = (view.signal + (key == kLeft ? kSignals.size() - 1 : 1)) % kSignals.size();
    return Effect::kNone;
  }
  view.overlay = Overlay::kNone;
  if (key == 'y') return Effect::kSignal;
  view.notice = "No signal was sent.";
  return Effect::kNone;
}

Effect OpenProcess(Overlay overlay, const Scene& scene, View& view) {
  const std::vector<ProcessRow> rows = Processes(scene, view);
  const ProcessRow* row = Chosen(rows, view.processes);
  if (view.page != Page::kNode || !view.on_processes || !row) {
    view.notice = scene.fleet ? "Processes can be signalled only on their own node."
                              : "No process is chosen: use Tab and the arrows.";
    return Effect::kNone;
  }
  if (const Result<> allowed = CheckSignallable(scene, *row->process);
      overlay == Overlay::kSignal && !allowed) {
    view.notice = fmt::format("Cannot signal {}: {}.", row->process->pid, allowed.error().message);
    return Effect::kNone;
  }
  view.subject = *row->process;
  view.signal = 0;
  view.overlay = overlay;
  return overlay == Overlay::kSignal ? Effect::kAsk : Effect::kNone;
}

void Open(const Scene& scene, View& view) {
  if (view.page == Page::kFleet) {
    if (!Follow(NodeRows(scene.fleet->nodes, view.nodes), view.nodes)) return;
    view.open_node = view.nodes.cursor;
    view.page = Page::kNode;
    view.gpus = {.order = view.gpus.order, .reversed = view.gpus.reversed};
  } else if (view.page == Page::kNode && view.on_processes) {
    OpenProcess(Overlay::kProcess, scene, view);
  } else if (!NodeLayout(scene, view).devices.empty()) {
    view.page = view.page == Page::kNode ? Page::kDetail : Page::kNode;
    view.scroll = 0;
  }
}

void GoBack(const Scene& scene, View& view) {
  if (view.page == Page::kDetail) {
    view.page = Page::kNode;
  } else if (!view.Focused().filter.empty()) {
    view.Focused().filter.clear();
  } else if (scene.fleet) {
    view.page = Page::kFleet;
    view.open_node.clear();
  } else {
    view.on_processes = false;
  }
}

void SwitchLists(const Scene& scene, View& view) {
  if (view.page != Page::kNode || !scene.node || scene.node->processes_shown == Visibility::kNone)
    return;
  view.on_processes = !view.on_processes;
  if (view.on_processes) Move(Processes(scene, view), view.processes, 0);
}

void SortByNext(View& view) {
  Listing& listing = view.Focused();
  std::size_t count = kWords<GpuOrder>.size();
  if (&listing == &view.nodes) count = kWords<NodeOrder>.size();
  if (&listing == &view.processes) count = kWords<ProcessOrder>.size();
  listing.order = (listing.order + 1) % count;
}

Effect Command(Key key, const Scene& scene, View& view) {
  switch (key) {
    case 'q':
      return Effect::kQuit;
    case 'x':
      return OpenProcess(Overlay::kSignal, scene, view);
    case kLeft:
    case kRight:
      Navigate(0, key == kLeft ? -1 : 1, scene, view);
      break;
    case kEnter:
      Open(scene, view);
      break;
    case kEscape:
    case kBackspace:
      GoBack(scene, view);
      break;
    case '\t':
      SwitchLists(scene, view);
      break;
    case '?':
    case 'h':
      view.overlay = Overlay::kHelp;
      break;
    case '/':
      if (view.page != Page::kDetail) view.overlay = Overlay::kFilter;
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
      view.graphed =
          kAll<Graphed>[(static_cast<std::size_t>(view.graphed) + 1) % kAll<Graphed>.size()];
      break;
    case '+':
    case '=':
      view.span = std::max<std::size_t>(view.span, 1) - 1;
      break;
    case '-':
      view.span = std::min(view.span + 1, kSpans.size() - 1);
      break;
    default:
      if (const int down = StepOf(key, view); down != 0) Navigate(down, 0, scene, view);
  }
  return Effect::kNone;
}

}  // namespace

Effect Press(Key key, const Scene& scene, View& view) {
  view.notice.clear();
  Effect effect = Effect::kNone;
  if (view.overlay == Overlay::kNone) {
    effect = Command(key, scene, view);
  } else if (view.overlay == Overlay::kSignal) {
    effect = Confirm(key, view);
  } else if (view.overlay == Overlay::kFilter) {
    EditFilter(key, view);
    if (view.on_processes) Move(Processes(scene, view), view.processes, 0);
  } else {
    view.overlay = Overlay::kNone;
  }
  FollowCursors(scene, view);
  return effect;
}

void FollowCursors(const Scene& scene, View& view) {
  if (view.page == Page::kFleet) {
    Move(NodeRows(scene.fleet->nodes, view.nodes), view.nodes, 0);
    return;
  }
  if (!scene.node) return;
  if (scene.node->processes_shown == Visibility::kNone) view.on_processes = false;
  Follow(Processes(scene, view), view.processes);
  const NodeLayout layout(scene, view);
  if (Follow(layout.devices, view.gpus) || view.page == Page::kDetail) return;
  // A part that has been folded away hands the cursor to its GPU.
  const std::vector<DeviceRow> all = DeviceRows(scene.node->gpus, view.gpus, true);
  if (const DeviceRow* part = Chosen(all, view.gpus)) view.gpus.cursor = part->gpu->identity.uuid;
  Move(layout.devices, view.gpus, 0);
}

}  // namespace gpuward::cli::top
