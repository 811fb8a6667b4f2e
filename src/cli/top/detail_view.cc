#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "cli/render/units.h"
#include "cli/top/panes.h"

namespace gpuward::cli::top {
namespace {

/// Returns the height of each of the two rows of graphs, or 0 if there is no room for them.
int GraphHeight(const ViewState& view) {
  const int height = std::min(BodyOf(view).height * 3 / 10, 12);
  return height < 4 ? 0 : height;
}

void DrawPanel(Canvas& canvas, Area area, const TopData& data, const ViewState& view,
               const DeviceRow& device, GraphMetric graph_metric) {
  constexpr int kAxis = 10;
  const bool known = ReadingOf(device.Values(), graph_metric).has_value();
  const Area title = area.TakeTop(1);
  canvas.Write({title.x + kAxis, title.y, title.width - kAxis}, EnumName(graph_metric), kStrong);
  canvas.WriteRight(title, ShowOrWhyNot(device.Values(), graph_metric), known ? kStrong : kFaint);
  canvas.Fill({area.x + kAxis - 1, area.y, 1, area.height}, canvas.UnicodeOr(U'│', '|'), kFaint);
  const double top = DrawHistory(canvas, {area.x + kAxis, area.y, area.width - kAxis, area.height},
                                 data, view, device, graph_metric);
  if (std::isnan(top)) return;
  canvas.WriteRight({area.x, area.y, kAxis - 1}, Show(top, MetricOf(graph_metric)), kFaint);
  canvas.WriteRight({area.x, area.y + area.height - 1, kAxis - 1}, "0", kFaint);
}

}  // namespace

int DetailScrollLimit(const TopData& data, const ViewState& view) {
  const NodeLayout layout(data, view);
  const DeviceRow* device = SelectedRow(layout.devices, view.gpus);
  if (!device) return 0;
  const int max_lines =
      BodyOf(view).height - 2 - 2 * GraphHeight(view) - (data.error.empty() ? 0 : 1);
  const auto lines = static_cast<int>(DetailText(*data.node, *device, view.size.width).size());
  return std::max(lines - max_lines, 0);
}

void DrawDetail(Canvas& canvas, Area area, const TopData& data, const ViewState& view) {
  const NodeLayout layout(data, view);
  const DeviceRow* device = SelectedRow(layout.devices, view.gpus);
  if (!device) {
    canvas.Write(area, " The device is no longer listed.", kFaint);
    return;
  }
  canvas.DrawRule(area.TakeTop(1), fmt::format("{}: {}", DisplayName(*device->gpu), device->Name()),
                  DescribeSpan(data, view));
  const int half = area.width / 2;
  for (std::size_t i = 0; i < kAllValues<GraphMetric>.size() && GraphHeight(view) > 0; i += 2) {
    const Area line = area.TakeTop(GraphHeight(view));
    DrawPanel(canvas, {0, line.y, half - 1, line.height}, data, view, *device,
              kAllValues<GraphMetric>[i]);
    DrawPanel(canvas, {half, line.y, half - 1, line.height}, data, view, *device,
              kAllValues<GraphMetric>[i + 1]);
  }

  const std::vector<StyledLine> lines = DetailText(*data.node, *device, area.width);
  const Area rule = area.TakeTop(1);
  const ScrollWindow window(lines.size(), view.scroll + area.height / 2, area.height);
  canvas.DrawRule(rule, "Details",
                  window.end - window.first < lines.size() ? "lines " + window.Describe() : "");
  for (std::size_t i = window.first; i < window.end; ++i) {
    const int y = area.TakeTop(1).y;
    for (const TextSpan& span : lines[i])
      canvas.Write({span.x, y, area.width - span.x}, span.text, span.style);
  }
}

}  // namespace gpuward::cli::top
