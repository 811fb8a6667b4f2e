#include <algorithm>
#include <cmath>
#include <utility>

#include "cli/render/gpu_table.h"
#include "cli/render/units.h"
#include "cli/top/charts.h"
#include "cli/top/panes.h"

namespace gpuward::cli::top {
namespace {

constexpr Dimensions kMinCardSize{13, 3};

/// Returns the grid's columns and rows. The grid holds as many graphs as fit, and keeps each graph
/// about seven times as wide as it is high.
Dimensions GridFor(int count, Area area) {
  const int max_columns = std::max(area.width / kMinCardSize.width, 1);
  const int max_lines = std::max(area.height / kMinCardSize.height, 1);
  Dimensions best{max_columns, max_lines};
  double best_score = 0;
  for (int down = 1; down <= std::min(max_lines, count); ++down) {
    const int per_line = (count + down - 1) / down;
    const int height = area.height / down - 1;
    const double score = std::min(area.width / (7.0 * per_line), static_cast<double>(height));
    if (per_line <= max_columns && score > best_score) {
      best = {per_line, down};
      best_score = score;
    }
  }
  return best;
}

void DrawCard(Canvas& canvas, Area card, const TopData& data, const ViewState& view,
              const DeviceRow& device, bool selected) {
  Area title = card.TakeTop(1);
  const bool known = ReadingOf(device.Values(), view.graph_metric).has_value();
  title.width = canvas.WriteRight(title, ShowOrWhyNot(device.Values(), view.graph_metric),
                                  known ? kStrong : kFaint) -
                1 - title.x;
  std::string name = fmt::format("{} {}", ShowIndex(*device.gpu), device.Name(title.width - 2));
  if (WidthOf(name) > title.width) name = DisplayName(*device.gpu);
  canvas.Write(title, name, selected ? kAccent : GlyphStyle{});
  canvas.Fill({card.x, card.y, 1, card.height}, canvas.UnicodeOr(U'│', '|'), kFaint);
  DrawHistory(canvas, {card.x + 1, card.y, card.width - 1, card.height}, data, view, device,
              view.graph_metric);
}

}  // namespace

Colour ColourOf(GraphMetric graph_metric) {
  constexpr std::array kColours{Colour::kPlain, Colour::kBlue, Colour::kMagenta, Colour::kPlain};
  return kColours[static_cast<std::size_t>(graph_metric)];
}

double DrawHistory(Canvas& canvas, Area area, const TopData& data, const ViewState& view,
                   const DeviceRow& device, GraphMetric graph_metric) {
  if (area.width <= 0 || area.height <= 0 || !data.node) return NAN;
  std::vector<double> values =
      data.history.Resample(device.Id(), graph_metric, WallTimeOf(*data.node, data.now),
                            kSpans[view.span], GraphSteps(canvas, area));
  double scale = data.history.Scale(device.Id(), graph_metric);
  if (std::isnan(scale)) {
    for (const double value : values) scale = std::fmax(scale, value);
    if (scale <= 0) scale = 1;
  }
  for (double& value : values) value /= scale;
  DrawGraph(canvas, area, values, ColourOf(graph_metric));
  return scale;
}

void DrawGraphs(Canvas& canvas, Area area, const TopData& data, const ViewState& view,
                std::span<const DeviceRow> devices) {
  const Area rule = area.TakeTop(1);
  const Gpu* selected = devices[std::min(view.gpus.cursor_index, devices.size() - 1)].gpu;
  std::vector<DeviceRow> gpus;
  std::ranges::copy_if(devices, std::back_inserter(gpus), &DeviceRow::IsGpu);
  const Dimensions grid = GridFor(static_cast<int>(gpus.size()), area);
  const ScrollWindow window(gpus.size(),
                            std::ranges::find(gpus, selected, &DeviceRow::gpu) - gpus.begin(),
                            grid.width * grid.height);
  const bool all = window.end - window.first == gpus.size();
  canvas.DrawRule(rule, EnumName(view.graph_metric),
                  (all ? "" : window.Describe() + ", ") + DescribeSpan(data, view));
  const int width = area.width / grid.width;
  const int height = area.height / grid.height;
  for (int i = 0; std::cmp_less(i, window.end - window.first); ++i) {
    const DeviceRow& gpu = gpus[window.first + i];
    const Area card{area.x + 1 + i % grid.width * width, area.y + i / grid.width * height,
                    width - 2, grid.height > 1 && height >= 7 ? height - 1 : height};
    DrawCard(canvas, card, data, view, gpu, gpu.gpu == selected);
  }
}

std::string DescribeSpan(const TopData& data, const ViewState& view) {
  return fmt::format("last {} min{}", kSpans[view.span].count(),
                     data.history_error.empty() ? "" : ", " + data.history_error);
}

std::string ShowOrWhyNot(const Readings& readings, GraphMetric graph_metric) {
  constexpr auto kReasons = NameList("-", "denied", "off", "asleep", "stale", "error");
  static_assert(kReasons.size() == kEnumNames<Missing>.size());
  const Reading reading = ReadingOf(readings, graph_metric);
  return reading ? Show(*reading, MetricOf(graph_metric))
                 : std::string(kReasons[static_cast<std::size_t>(reading.error())]);
}

}  // namespace gpuward::cli::top
