#include <algorithm>
#include <cmath>

#include "base/text/strings.h"
#include "cli/render/gpu_table.h"
#include "cli/render/holders.h"
#include "cli/render/units.h"
#include "cli/top/charts.h"
#include "cli/top/node_filter.h"
#include "cli/top/panes.h"
#include "control/node_text.h"
#include "model/model_name.h"

namespace gpuward::cli::top {
namespace {

enum ColumnId : std::size_t {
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

std::string TotalsOf(std::span<const FleetRow> rows, const std::string& filter) {
  std::array<int, kEnumNames<NodeState>.size()> states{};
  int gpus = 0;
  int free = 0;
  int unhealthy = 0;
  std::optional<double> watts;
  for (const auto& [node] : rows) {
    ++states[static_cast<std::size_t>(node->state)];
    const GpuCounts counted = CountGpus(*node, filter);
    gpus += counted.all;
    free += counted.free;
    if (const auto total = TotalOf(*node, Metric::kPower)) watts = watts.value_or(0) + *total;
    for (const GpuSummary& gpu : node->summary.gpus)
      unhealthy += node->IsConnected() && gpu.health != Health::kOk ? 1 : 0;
  }
  std::vector<std::string> counts;
  for (const NodeState state : kAllValues<NodeState>) {
    if (const int count = states[static_cast<std::size_t>(state)]; count > 0)
      counts.push_back(fmt::format("{} {}", count, EnumName(state)));
  }
  return fmt::format(" {}   {} GPUs, {} free, {} not ok   {}", Join(counts, ", "), gpus, free,
                     unhealthy, watts.transform(ShowPower).value_or(""));
}

/// Draws a cell for each GPU: a bar as high as its load, or a mark if it is unhealthy.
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

void DrawReadings(Canvas& canvas, const ColumnLayout& columns, int y, const NodeView& node,
                  GpuCounts counted) {
  if (node.health)
    columns.Write(canvas, kHealth, y, EnumName(*node.health),
                  {ColourOf(*node.health), node.health != Health::kOk});
  DrawStrip(canvas, columns.At(kGpus, y), node);
  columns.Write(canvas, kFree, y, fmt::format("{}/{}", counted.free, counted.all));
  const Area gauge = columns.At(kUtilization, y);
  const std::optional<double> busy = TotalOf(node, Metric::kUtilization);
  if (busy) DrawBar(canvas, {gauge.x, y, gauge.width - 5}, *busy, LoadColour(*busy));
  canvas.WriteRight(gauge, busy.transform(ShowRatio).value_or("-"));
  columns.Write(canvas, kPower, y,
                TotalOf(node, Metric::kPower).transform(ShowPower).value_or("-"));
}

std::string FindMetricNote(const NodeView& node) {
  std::vector<std::string> notes{node.reason, node.problem};
  std::erase(notes, "");
  return Join(notes, "; ");
}

void DrawRow(Canvas& canvas, const ColumnLayout& columns, int y, const NodeView& node,
             const std::string& filter, bool selected, bool stale) {
  if (selected) {
    canvas.Fill({0, y, columns.At(kNode, y).Right()}, ' ', kSelected);
    canvas.Put(0, y, '>', kSelected);
  }
  columns.Write(canvas, kNode, y, node.name, selected ? kSelected : GlyphStyle{});
  constexpr std::array kColours{Colour::kGreen, Colour::kRed, Colour::kYellow, Colour::kYellow};
  columns.Write(canvas, kState, y, stale ? "stale" : EnumName(node.state),
                stale ? kFaint : GlyphStyle{kColours[static_cast<std::size_t>(node.state)]});
  if (node.IsConnected() && !stale) {
    DrawReadings(canvas, columns, y, node, CountGpus(node, filter));
  } else {
    for (const ColumnId column : {kHealth, kGpus, kFree, kPower})
      columns.Write(canvas, column, y, "-", kFaint);
    canvas.WriteRight(columns.At(kUtilization, y), "-", kFaint);
  }
  columns.Write(canvas, kModel, y,
                ShortModelName(node.model) +
                    (node.other_models > 0 ? fmt::format(" +{}", node.other_models) : ""));
  columns.Write(canvas, kNote, y, FindMetricNote(node),
                stale ? kFaint : GlyphStyle{Colour::kYellow});
}

ColumnLayout ColumnsFor(std::span<const NodeView> nodes, int width) {
  std::size_t name = 4;
  std::size_t health = 6;
  std::size_t gpus = 4;
  for (const NodeView& node : nodes) {
    name = std::max(name, node.name.size());
    health = std::max(health, EnumName(node.health.value_or(Health::kOk)).size());
    gpus = std::max(gpus, node.summary.gpus.size());
  }
  const auto up_to = [](std::size_t wanted, int limit) {
    return std::min(static_cast<int>(wanted), limit);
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

/// Draws the node's GPUs as the node last reported them to the server.
void DrawReport(Canvas& canvas, Area area, const TopData& data, const ViewState& view,
                const NodeView& node) {
  const bool stale = data.FleetIsStale() || !node.IsConnected();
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
  if (const std::string note = FindMetricNote(node); !note.empty())
    canvas.Write(area.TakeTop(1), " ! " + note, {Colour::kYellow});
  if (const std::string holders = SummarizeHolders(node.summary.gpus); !holders.empty() && !stale)
    canvas.Write(area.TakeTop(1), " Held: " + holders, {Colour::kMagenta});
  const std::vector<DeviceRow> rows = DeviceRows(gpus, DrainOf(node), {}, false);
  canvas.DrawRule(
      rule, node.name,
      ScrollWindow(rows.size(), 0, area.height - 1).Describe() + " GPUs, as last reported");
  if (!rows.empty())
    DrawGpuTable(canvas, area,
                 {.rows = rows, .stale = stale, .live = false, .drain = DrainOf(node)}, data, view);
}

}  // namespace

void DrawFleet(Canvas& canvas, Area area, const TopData& data, const ViewState& view) {
  const std::vector<FleetRow> rows = FleetRows(data.fleet->nodes, view.nodes);
  const bool stale = data.FleetIsStale();
  if (!rows.empty() && !stale)
    canvas.Write(area.TakeTop(1), TotalsOf(rows, view.nodes.filter), kStrong);
  const int for_report = area.height >= 18 ? std::min(area.height / 2, 11) : 0;
  const ScrollWindow window(rows.size(), view.nodes.cursor_index, area.height - for_report - 2);
  canvas.DrawRule(area.TakeTop(1), "Nodes",
                  window.Describe() + ", " + DescribeListState(view.nodes, kEnumNames<NodeOrder>));
  if (rows.empty()) {
    canvas.Write(area, data.fleet->nodes.empty() ? " None." : " None matches.", kFaint);
    return;
  }
  const ColumnLayout columns = ColumnsFor(data.fleet->nodes, area.width);
  columns.WriteHeadings(canvas, area.TakeTop(1).y);
  for (std::size_t i = window.first; i < window.end; ++i)
    DrawRow(canvas, columns, area.TakeTop(1).y, *rows[i].node, view.nodes.filter,
            rows[i].node->name == view.nodes.cursor, stale);
  if (for_report > 0)
    DrawReport(canvas, area, data, view,
               *rows[std::min(view.nodes.cursor_index, rows.size() - 1)].node);
}

}  // namespace gpuward::cli::top
