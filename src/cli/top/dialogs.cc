#include <algorithm>
#include <utility>

#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "cli/render/units.h"
#include "cli/top/panes.h"
#include "cli/top/signalling.h"

namespace gpuward::cli::top {
namespace {

constexpr int kMaxBoxWidth = 70;
constexpr int kLabelWidth = 16;

using Entries = std::vector<std::pair<std::string_view, std::string>>;

/// Draws a centred box with the entries. Returns the area of the `spare` lines below the entries.
Area DrawBox(Canvas& canvas, std::string_view title, const Entries& entries, GlyphStyle label_style,
             int spare = 0) {
  const Dimensions size = canvas.GetSize();
  const int width = std::min(size.width, kMaxBoxWidth);
  Entries lines;
  for (auto [label, text] : entries) {
    for (const std::string& line : Wrapped(text, width - 4 - kLabelWidth))
      lines.emplace_back(std::exchange(label, ""), Trim(line));
  }
  const int height = std::min(static_cast<int>(lines.size()) + spare + 2, size.height - 1);
  const Area box{(size.width - width) / 2, (size.height - 1 - height) / 2, width, height};
  constexpr GlyphStyle kBorder{Colour::kCyan};
  canvas.Fill({box.x - 1, box.y, width + 2, height});
  for (const int y : {box.y, box.y + height - 1})
    canvas.Fill({box.x, y, width}, canvas.UnicodeOr(U'─', '-'), kBorder);
  for (int corner = 0; const int x : {box.x, box.Right() - 1}) {
    canvas.Fill({x, box.y, 1, height}, canvas.UnicodeOr(U'│', '|'), kBorder);
    for (const int y : {box.y, box.y + height - 1})
      canvas.Put(x, y, canvas.UnicodeOr(U"┌└┐┘"[corner++], '+'), kBorder);
  }
  canvas.Write({box.x + 2, box.y, width - 4}, fmt::format(" {} ", title), kAccent);
  Area inside{box.x + 2, box.y + 1, width - 4, height - 2 - spare};
  for (const auto& [label, text] : lines) {
    const Area line = inside.TakeTop(1);
    canvas.Write(line, label, label_style);
    canvas.Write({line.x + kLabelWidth, line.y, line.width - kLabelWidth, line.height}, text);
  }
  return {inside.x, inside.y, inside.width, spare};
}

Entries HelpEntries() {
  return {{"Arrows, j k", "Move; also PgUp, PgDn, Home and End"},
          {"Tab", "Switch between the GPUs and the processes"},
          {"Enter", "Open the node, the device or the process"},
          {"Esc", "Clear the filter, or go back"},
          {"s  r", "Sort by the next column; reverse"},
          {"/", "Filter the list by words"},
          {"x, F9", "Signal the process, after confirmation"},
          {"g", "Graph utilization, memory, power or temperature"},
          {"+  -", "Zoom the graphs in or out"},
          {"p", "Show every GPU and partition, or only what fits"},
          {"Ctrl-L", "Draw the screen again"},
          {"q", "Quit"},
          {"", ""},
          {"-", "A missing value, as is a gap in a graph"},
          {"*", "Hotspot temperature (the GPU has no edge sensor)"},
          {">", "The process may have been idle for longer"},
          {"PARTS", "How full each partition's memory is"},
          {"GPUS", "Each GPU's load; ! is a warning, and X is worse"}};
}

/// Returns the row that the dialog was opened on, unless its process has left that device.
std::optional<ProcessOnGpu> FindInLatest(const TopData& data, const ViewState& view) {
  if (!data.node) return std::nullopt;
  const std::vector<ProcessRow> rows = ProcessRows(*data.node, data.command_lines, {});
  const ProcessRow* row = SelectedRow(rows, view.processes);
  if (row == nullptr || KeyOf(*row->process) != KeyOf(view.dialog_process)) return std::nullopt;
  return *row;
}

Entries Describe(const TopData& data, const ViewState& view) {
  const Process& process = view.dialog_process;
  Entries entries{
      {"PID", std::to_string(process.pid)}, {"name", process.name}, {"user", process.user}};
  if (data.node && process.started_at.count() > 0)
    entries.emplace_back("started", FormatLocalTime(WallTimeOf(*data.node, process.started_at)));
  std::vector<std::string_view> contexts;
  for (const ContextKind kind : kAllValues<ContextKind>) {
    if (process.Has(kind)) contexts.push_back(EnumName(kind));
  }
  entries.emplace_back("contexts", Join(contexts, ", "));
  entries.emplace_back("memory", process.memory_used_bytes.transform(ShowBytes).value_or(""));
  if (const std::optional<ProcessOnGpu> entry = FindInLatest(data, view)) {
    entries.emplace_back("CPU", entry->process->cpu_cores.transform(ShowRatio).value_or(""));
    entries.emplace_back("idle", ShowIdleTime(*entry));
  }
  for (const Owner& owner : process.owners) {
    entries.emplace_back(EnumName(owner.kind), owner.pod_name.empty()
                                                   ? owner.id
                                                   : owner.pod_namespace + "/" + owner.pod_name);
    if (!owner.container_name.empty()) entries.emplace_back("container", owner.container_name);
  }
  // This comes last, because a box that is too tall loses its last lines.
  entries.emplace_back("command", ShowCommand(process, data.command_lines));
  for (auto& [label, text] : entries) {
    if (text.empty()) text = "-";
  }
  return entries;
}

void DrawConfirmation(Canvas& canvas, const TopData& data, const ViewState& view) {
  const std::string title =
      fmt::format("Send SIG{} to {}?", kSignals[view.signal].name, view.dialog_process.pid);
  Area line = DrawBox(canvas, title, Describe(data, view), kFaint, 2);
  line.TakeTop(1);
  for (const NamedSignal& signal : kSignals) {
    const bool selected = &signal == &kSignals[view.signal];
    const int end = canvas.Write(
        line, fmt::format("{}{}{}", selected ? '[' : ' ', signal.name, selected ? ']' : ' '),
        selected ? GlyphStyle{Colour::kRed, true, true} : GlyphStyle{});
    line = {end, line.y, line.Right() - end};
  }
}

}  // namespace

void DrawDialog(Canvas& canvas, const TopData& data, const ViewState& view) {
  if (view.overlay == Overlay::kHelp) DrawBox(canvas, "Keys and marks", HelpEntries(), kAccent);
  if (view.overlay == Overlay::kProcess) DrawBox(canvas, "Process", Describe(data, view), kFaint);
  if (view.overlay == Overlay::kSignal) DrawConfirmation(canvas, data, view);
}

}  // namespace gpuward::cli::top
