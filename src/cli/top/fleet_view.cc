#include <algorithm>
#include <cmath>

#include "base/text/strings.h"
#include "cli/render/gpu_table.h"
#include "cli/top/charts.h"
#include "cli/top/panes.h"
#include "cli/render/units.h"

namespace gpuward::cli::top {
namespace {

enum Place : std::size_t {
  kNode,
  kState,
  kHealth,
  kGpus,
  kFree,
  kUtilization,
  kPower,
  kModel,
  kNote
};

std::string ShowPower(double watts) {
  return watts < 9999 ? Show(watts, Metric::kPower) : fmt::format("{:.1f} kW", watts / 1000);
}

std::string TotalsOf(std::span<const NodeRow> rows) {
  std::array<int, kWords<NodeState>.size()> states{};
  int gpus = 0;
  int free = 0;
  int unwell = 0;
  std::optional<double> watts;
  for (const auto& [node] : rows) {
    ++states[static_cast<std::size_t>(node->state)];
    gpus += node->gpus;
    free += node->free;
    if (const auto its = TotalOf(*node, Metric::kPower)) watts = watts.value_or(0) + *its;
    for (const GpuSummary& gpu : node->summary.gpus)
      unwell += node->IsConnected() && gpu.health != Health::kOk ? 1 : 0;
  }
  std::vector<std::string> counts;
  for (const NodeState state : kAll<NodeState>) {
    if (const int count = states[static_cast<std::size_t>(state)]; count > 0)
      counts.push_back(fmt::format("{} {}", count, Word(state)));
  }
  return fmt::format(" {}   {} GPUs, {} free, {} not ok   {}", Join(counts, ", "), gpus, free,
                     unwell, watts.transform(ShowPower).value_or(""));
}

/// A cell for each GPU: as high as it is busy, or a mark if it is not sound. Only marks are red.
void DrawStrip(Canvas& canvas, Area area, const NodeView& node) {
  const auto count = static_cast<int>(node.summary.gpus.size());
  for (int i = 0; i < std::min(count, area.width); ++i) {
    const GpuSummary& gpu = node.summary.gpus[i];
    const std::optional<double> busy = gpu[Metric::kUtilization];
    if (gpu.health != Health::kOk) {
      canvas.Put(area.x + i, area.y, gpu.health == Health::kWarning ? '!' : 'X',
                 {ColourOf(gpu.health), true, true});
    } else if (busy) {
      canvas.Put(area.x + i, area.y, LevelOf(canvas, *busy), {Colour::kCyan});
    } else {
      canvas.Put(area.x + i, area.y, '?', kFaint);
    }
  }
  if (count > area.width && area.width > 0) canvas.Put(area.Right() - 1, area.y, '~');
}

void DrawReadings(Canvas& canvas, const Columns& columns, int y, const NodeView& node) {
  if (node.health)
    columns.Write(canvas, kHealth, y, Word(*node.health),
                  {ColourOf(*node.health), node.health != Health::kOk});
  DrawStrip(canvas, columns.At(kGpus, y), node);
  columns.Write(canvas, kFree, y, fmt::format("{}/{}", node.free, node.gpus));
  const Area gauge = columns.At(kUtilization, y);
  const std::optional<double> busy = TotalOf(node, Metric::kUtilization);
  if (busy) DrawBar(canvas, {gauge.x, y, gauge.width - 5}, *busy, HeatOf(*busy));
  canvas.WriteRight(gauge, busy.transform(ShowRatio).value_or("-"));
  columns.Write(canvas, kPower, y,
                TotalOf(node, Metric::kPower).transform(ShowPower).value_or("-"));
}

std::string NoteOn(const NodeView& node) {
  std::vector<std::string> notes{node.reason, node.trouble};
  std::erase(notes, "");
  return Join(notes, "; ");
}

void DrawRow(Canvas& canvas, const Columns& columns, int y, const NodeView& node, bool chosen,
             bool stale) {
  if (chosen) {
    canvas.Fill({0, y, columns.At(kNode, y).Right()}, ' ', kChosen);
    canvas.Put(0, y, '>', kChosen);
  }
  columns.Write(canvas, kNode, y, node.name, chosen ? kChosen : Style{});
  constexpr std::array kColours{Colour::kGreen, Colour::kRed, Colour::kYellow, Colour::kYellow};
  columns.Write(canvas, kState, y, stale ? "stale" : Word(node.state),
                stale ? kFaint : Style{kColours[static_cast<std::size_t>(node.state)]});
  if (node.IsConnected() && !stale) {
    DrawReadings(canvas, columns, y, node);
  } else {
    for (const Place place : {kHealth, kGpus, kFree, kPower})
      columns.Write(canvas, place, y, "-", kFaint);
    canvas.WriteRight(columns.At(kUtilization, y), "-", kFaint);
  }
  columns.Write(canvas, kModel, y,
                ShortName(node.model) +
                    (node.other_models > 0 ? fmt::format(" +{}", node.other_models) : ""));
  columns.Write(canvas, kNote, y, NoteOn(node), stale ? kFaint : Style{Colour::kYellow});
}

Columns ColumnsFor(std::span<const NodeView> nodes, int width) {
  std::size_t name = 4;
  std::size_t health = 6;
  std::size_t gpus = 4;
  for (const NodeView& node : nodes) {
    name = std::max(name, node.name.size());
    health = std::max(health, Word(node.health.value_or(Health::kOk)).size());
    gpus = std::max(gpus, node.summary.gpus.size());
  }
  const auto up_to = [](std::size_t wanted, int most) {
    return std::min(static_cast<int>(wanted), most);
  };
  return {{{"NODE", up_to(name, 16), up_to(name, 40)},
           {"STATE", 7},
           {"HEALTH", up_to(health, 12)},
           {"GPUS", up_to(gpus, 16), up_to(gpus, 64), 1},
           {"FREE", 5, 5, 2, true},
           {"UTILIZATION", 11, 20, 3},
           {"POWER", 7, 7, 4, true},
           {"MODEL", 14, 20, 5},
           {"NOTE", 16, 200, 6}},
          width};
}

/// Its GPUs as it last reported them.
void DrawReport(Canvas& canvas, Area area, const Scene& scene, const View& view,
                const NodeView& node) {
  const bool stale = scene.FleetIsStale() || !node.IsConnected();
  std::vector<Gpu> gpus;
  for (const GpuSummary& summary : node.summary.gpus) {
    Gpu& gpu = gpus.emplace_back(summary.AsGpu());
    gpu.health = summary.health;
    gpu.allocation = summary.allocation;
    for (const Metric metric : kSummaryMetrics) {
      if (const auto value = summary[metric]) gpu.sample.readings[metric] = *value;
    }
    if (stale) gpu.sample.readings.Drop(Missing::kStale);
  }
  const Area rule = area.TakeTop(1);
  if (const std::string note = NoteOn(node); !note.empty())
    canvas.Write(area.TakeTop(1), " ! " + note, {Colour::kYellow});
  const std::vector<DeviceRow> rows = DeviceRows(gpus, {}, false);
  canvas.Rule(rule, node.name,
              Window(rows.size(), 0, area.height - 1).Describe() + " GPUs, as last reported");
  if (!rows.empty())
    DrawGpuTable(canvas, area, {.rows = rows, .stale = stale, .live = false}, scene, view);
}

}  // namespace

void DrawFleet(Canvas& canvas, Area area, const Scene& scene, const View& view) {
  const std::vector<NodeRow> rows = NodeRows(scene.fleet->nodes, view.nodes);
  const bool stale = scene.FleetIsStale();
  if (!rows.empty() && !stale) canvas.Write(area.TakeTop(1), TotalsOf(rows), kStrong);
  const int for_report = area.height >= 18 ? std::min(area.height / 2, 11) : 0;
  const Window window(rows.size(), view.nodes.place, area.height - for_report - 2);
  canvas.Rule(area.TakeTop(1), "Nodes",
              window.Describe() + ", " + DescribeListing(view.nodes, kWords<NodeOrder>));
  if (rows.empty()) {
    canvas.Write(area, scene.fleet->nodes.empty() ? " None." : " None matches.", kFaint);
    return;
  }
  const Columns columns = ColumnsFor(scene.fleet->nodes, area.width);
  columns.WriteHeadings(canvas, area.TakeTop(1).y);
  for (std::size_t i = window.first; i < window.end; ++i)
    DrawRow(canvas, columns, area.TakeTop(1).y, *rows[i].node,
            rows[i].node->name == view.nodes.cursor, stale);
  if (for_report > 0)
    DrawReport(canvas, area, scene, view, *rows[std::min(view.nodes.place, rows.size() - 1)].node);
}

}  // namespace gpuward::cli::top
