#include <algorithm>
#include <utility>

#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "cli/top/panes.h"
#include "cli/top/signalling.h"
#include "cli/render/units.h"

namespace gpuward::cli::top {
namespace {

constexpr int kWidest = 70;
constexpr int kLabel = 16;

using Entries = std::vector<std::pair<std::string_view, std::string>>;

/// Draws it in the middle with the entries in it, and gives the `spare` lines that follow them.
Area DrawBox(Canvas& canvas, std::string_view title, const Entries& entries, Style label_style,
             int spare = 0) {
  const Size size = canvas.Extent();
  const int width = std::min(size.width, kWidest);
  Entries lines;
  for (auto [label, text] : entries) {
    for (const std::string& line : Wrapped(text, width - 4 - kLabel))
      lines.emplace_back(std::exchange(label, ""), Trim(line));
  }
  const int height = std::min(static_cast<int>(lines.size()) + spare + 2, size.height - 1);
  const Area box{(size.width - width) / 2, (size.height - 1 - height) / 2, width, height};
  constexpr Style kBorder{Colour::kCyan};
  canvas.Fill({box.x - 1, box.y, width + 2, height});
  for (const int y : {box.y, box.y + height - 1})
    canvas.Fill({box.x, y, width}, canvas.Either(U'─', '-'), kBorder);
  for (int corner = 0; const int x : {box.x, box.Right() - 1}) {
    canvas.Fill({x, box.y, 1, height}, canvas.Either(U'│', '|'), kBorder);
    for (const int y : {box.y, box.y + height - 1})
      canvas.Put(x, y, canvas.Either(U"┌└┐┘"[corner++], '+'), kBorder);
  }
  canvas.Write({box.x + 2, box.y, width - 4}, fmt::format(" {} ", title), kAccent);
  Area inside{box.x + 2, box.y + 1, width - 4, height - 2 - spare};
  for (const auto& [label, text] : lines) {
    const Area line = inside.TakeTop(1);
    canvas.Write(line, label, label_style);
    canvas.Write({line.x + kLabel, line.y, line.width - kLabel, line.height}, text);
  }
  return {inside.x, inside.y, inside.width, spare};
}

Entries HelpEntries() {
  return {{"Arrows, j k", "Move; also PgUp, PgDn, Home and End"},
          {"Tab", "Between the GPUs and the processes"},
          {"Enter", "Open the node, the device or the process"},
          {"Esc", "Drop the filter, or go back"},
          {"s  r", "Sort by the next column; reverse"},
          {"/", "Filter the list by words"},
          {"x, F9", "Signal the process, after confirmation"},
          {"g", "Graph utilization, memory, power or temperature"},
          {"+  -", "Graph less time, or more"},
          {"p", "A row for every GPU and partition, or what fits"},
          {"Ctrl-L", "Draw the screen again"},
          {"q", "Quit"},
          {"", ""},
          {"-", "A missing value. A gap in a graph is one too"},
          {"*", "The hottest spot: there is no edge sensor"},
          {"PARTS", "How full each partition's memory is"},
          {"GPUS", "How busy each is; ! is a warning, and X worse"}};
}

Entries Describe(const Scene& scene, const Process& process) {
  Entries entries{
      {"PID", std::to_string(process.pid)}, {"name", process.name}, {"user", process.user}};
  if (scene.node && process.started_at.count() > 0)
    entries.emplace_back("started", FormatLocalTime(WallTimeOf(*scene.node, process.started_at)));
  std::vector<std::string_view> contexts;
  for (const ContextKind kind : kAll<ContextKind>) {
    if (process.Has(kind)) contexts.push_back(Word(kind));
  }
  entries.emplace_back("contexts", Join(contexts, ", "));
  entries.emplace_back("memory", process.memory_used_bytes.transform(ShowBytes).value_or(""));
  for (const Owner& owner : process.owners) {
    entries.emplace_back(Word(owner.kind), owner.pod_name.empty()
                                               ? owner.id
                                               : owner.pod_namespace + "/" + owner.pod_name);
    if (!owner.container_name.empty()) entries.emplace_back("container", owner.container_name);
  }
  for (auto& [label, text] : entries) {
    if (text.empty()) text = "-";
  }
  return entries;
}

void DrawConfirmation(Canvas& canvas, const Scene& scene, const View& view) {
  const std::string title =
      fmt::format("Send SIG{} to {}?", kSignals[view.signal].name, view.subject.pid);
  Area line = DrawBox(canvas, title, Describe(scene, view.subject), kFaint, 2);
  line.TakeTop(1);
  for (const Signal& signal : kSignals) {
    const bool chosen = &signal == &kSignals[view.signal];
    const int end = canvas.Write(
        line, fmt::format("{}{}{}", chosen ? '[' : ' ', signal.name, chosen ? ']' : ' '),
        chosen ? Style{Colour::kRed, true, true} : Style{});
    line = {end, line.y, line.Right() - end};
  }
}

}  // namespace

void DrawDialog(Canvas& canvas, const Scene& scene, const View& view) {
  if (view.overlay == Overlay::kHelp) DrawBox(canvas, "Keys and marks", HelpEntries(), kAccent);
  if (view.overlay == Overlay::kProcess)
    DrawBox(canvas, "Process", Describe(scene, view.subject), kFaint);
  if (view.overlay == Overlay::kSignal) DrawConfirmation(canvas, scene, view);
}

}  // namespace gpuward::cli::top
