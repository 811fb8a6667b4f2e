#include <algorithm>
#include <cmath>

#include "cli/render/gpu_table.h"
#include "cli/render/units.h"
#include "cli/top/charts.h"
#include "cli/top/panes.h"
#include "control/node_text.h"

namespace gpuward::cli::top {
namespace {

enum ColumnId : std::size_t {
  kIndex,
  kName,
  kHealth,
  kState,
  kParts,
  kUtilization,
  kMemory,
  kTemperature,
  kPower,
  kClock,
  kHistory
};

constexpr int kMaxParts = 8;

std::string_view HealthOf(const Gpu& gpu, bool stale) {
  return stale ? "stale" : EnumName(gpu.health);
}

double ShareOf(const Readings& readings, GraphMetric graph_metric) {
  return ReadingOf(readings, graph_metric).value_or(NAN) / ScaleOf(readings, graph_metric);
}

std::string ShowMemory(const Readings& readings) {
  constexpr double kGibi = 1 << 30;
  const Reading& used = readings[Metric::kMemoryUsed];
  const Reading& total = readings[Metric::kMemoryTotal];
  if (!used || !total) return Show(readings, Metric::kMemoryUsed);
  return fmt::format("{:.{}f}/{:.0f} GiB", *used / kGibi, *used < 99.9 * kGibi ? 1 : 0,
                     *total / kGibi);
}

/// Draws a bar followed by its value. If the value is missing, it shows the reason instead.
void DrawGauge(Canvas& canvas, Area area, const Readings& readings, GraphMetric graph_metric,
               const std::string& text, int text_width) {
  const Area bar{area.x, area.y, area.width - text_width - 1};
  if (!ReadingOf(readings, graph_metric)) {
    canvas.WriteRight(area, ShowOrWhyNot(readings, graph_metric), kFaint);
    return;
  }
  const double share = ShareOf(readings, graph_metric);
  DrawBar(canvas, bar, share,
          graph_metric == GraphMetric::kUtilization ? LoadColour(share) : ColourOf(graph_metric));
  canvas.WriteRight(area, text);
}

ColumnLayout ColumnsFor(const GpuTable& table, int width) {
  int name = 4;
  int health = 6;
  int parts = 0;
  for (const DeviceRow& row : table.rows) {
    name = std::max(name, WidthOf(row.Name()) + (row.IsGpu() ? 0 : 2));
    health = std::max(health, WidthOf(HealthOf(*row.gpu, table.stale)));
    if (table.folded && !row.gpu->sample.partitions.empty()) parts = kMaxParts;
  }
  return {{{"GPU", 3, 3, 0, true},
           {"NAME", std::min(name, width < 100 ? 11 : 17), std::min(name, 32)},
           {"HEALTH", health},
           {"STATE", 11, 11, 6},
           {"PARTS", parts, parts, 2},
           {"UTILIZATION", 11, 26},
           {"MEMORY", 17, 34, 1},
           {"TEMP", 4, 4, 3, true},
           {"POWER", 9, 11, 4, true},
           {"CLOCK", table.live ? 8 : 0, 8, 7, true},
           {"HISTORY", table.live ? 12 : 0, 60, 5}},
          width};
}

void DrawIdentity(Canvas& canvas, const ColumnLayout& columns, int y, const GpuTable& table,
                  const DeviceRow& row) {
  const bool selected = row.Id() == table.cursor;
  GlyphStyle style{.bold = selected};
  if (selected && table.focused) {
    style = kSelected;
    canvas.Fill({0, y, columns.At(kName, y).Right()}, ' ', style);
    canvas.Put(0, y, '>', style);
  }
  Area name = columns.At(kName, y);
  if (row.IsGpu()) {
    columns.Write(canvas, kIndex, y, ShowIndex(*row.gpu), style);
    const Health health = row.gpu->health;
    columns.Write(canvas, kHealth, y, HealthOf(*row.gpu, table.stale),
                  table.stale ? kFaint : GlyphStyle{ColourOf(health), health != Health::kOk});
  } else {
    canvas.Put(name.x, y, canvas.UnicodeOr(U'└', '`'), style.reverse ? style : kFaint);
    name = {name.x + 2, y, name.width - 2};
  }
  canvas.Write(name, row.Name(name.width), style);
  if (row.tile < 0 && !table.stale)
    columns.Write(
        canvas, kState, y,
        StateOf(row.partition ? row.partition->allocation : row.gpu->allocation, table.drain));
}

void DrawParts(Canvas& canvas, Area area, const Gpu& gpu) {
  const std::vector<Partition>& partitions = gpu.sample.partitions;
  for (int i = 0; i < std::min(area.width, static_cast<int>(partitions.size())); ++i) {
    const double share = ShareOf(partitions[i].readings, GraphMetric::kMemory);
    if (std::isnan(share)) {
      canvas.Put(area.x + i, area.y, '?', kFaint);
    } else {
      canvas.Put(area.x + i, area.y, LevelOf(canvas, share), {ColourOf(GraphMetric::kMemory)});
    }
  }
}

void DrawSensors(Canvas& canvas, const ColumnLayout& columns, int y, const DeviceRow& row) {
  const Readings& values = row.Values();
  // A partition's or tile's cell is blank if it has no such value of its own.
  const auto write = [&](ColumnId column, const std::string& text, GlyphStyle style) {
    if (row.IsGpu() || text != "-")
      columns.Write(canvas, column, y, text, text == "-" ? kFaint : style);
  };
  const Reading temperature = ReadingOf(values, GraphMetric::kTemperature);
  const bool hot =
      values.IsSet(Metric::kThrottleThermal) || values.IsSet(Metric::kThrottleHardwareThermal);
  write(kTemperature,
        temperature ? Show(*temperature, Metric::kTemperature) + (HasOnlyHotspot(values) ? "*" : "")
                    : "-",
        hot ? GlyphStyle{Colour::kRed, true} : GlyphStyle{});
  std::string power = ShowFraction(values, Metric::kPower, Metric::kPowerLimit);
  if (WidthOf(power) > columns.At(kPower, y).width) power = Show(values, Metric::kPower);
  write(kPower, power,
        {values.IsSet(Metric::kThrottlePowerCap) ? Colour::kYellow : Colour::kPlain});
  write(kClock, Show(values, Metric::kCoreClock), {});
}

}  // namespace

void DrawGpuTable(Canvas& canvas, Area area, const GpuTable& table, const TopData& data,
                  const ViewState& view) {
  if (area.height < 1) return;
  const ColumnLayout columns = ColumnsFor(table, area.width);
  columns.WriteHeadings(canvas, area.TakeTop(1).y);
  for (const DeviceRow& row : table.rows) {
    if (area.height == 0) return;
    const int y = area.TakeTop(1).y;
    const Readings& values = row.Values();
    DrawIdentity(canvas, columns, y, table, row);
    DrawParts(canvas, columns.At(kParts, y), *row.gpu);
    DrawGauge(canvas, columns.At(kUtilization, y), values, GraphMetric::kUtilization,
              ShowOrWhyNot(values, GraphMetric::kUtilization), 4);
    DrawGauge(canvas, columns.At(kMemory, y), values, GraphMetric::kMemory, ShowMemory(values), 12);
    DrawSensors(canvas, columns, y, row);
    DrawHistory(canvas, columns.At(kHistory, y), data, view, row, view.graph_metric);
  }
}

void DrawGpuGrid(Canvas& canvas, Area area, const GpuTable& table, int per_line) {
  const int width = area.width / per_line;
  for (int i = 0; const DeviceRow& row : table.rows) {
    const Area cell{area.x + i % per_line * width, area.y + i / per_line, width - 1};
    if (i++ / per_line >= area.height) return;
    const bool selected = row.Id() == table.cursor;
    const GlyphStyle style = selected && table.focused ? kSelected : GlyphStyle{.bold = selected};
    canvas.Fill({cell.x, cell.y, 4}, ' ', style);
    if (style.reverse) canvas.Put(cell.x, cell.y, '>', style);
    canvas.WriteRight({cell.x + 1, cell.y, 3}, ShowIndex(*row.gpu), style);
    const Area rest{cell.x + 5, cell.y, cell.width - 5};
    if (row.gpu->health != Health::kOk && !table.stale) {
      canvas.Write(rest, EnumName(row.gpu->health), {ColourOf(row.gpu->health), true, true});
    } else {
      DrawGauge(canvas, rest, row.Values(), GraphMetric::kUtilization,
                ShowOrWhyNot(row.Values(), GraphMetric::kUtilization), 3);
    }
  }
}

}  // namespace gpuward::cli::top
