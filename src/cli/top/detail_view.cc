#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "cli/top/panes.h"
#include "cli/render/units.h"

namespace gpuward::cli::top {
namespace {

/// Each of the two lines of graphs.
int GraphHeight(const View& view) {
  const int height = std::min(BodyOf(view).height * 3 / 10, 12);
  return height < 4 ? 0 : height;
}

void DrawPanel(Canvas& canvas, Area area, const Scene& scene, const View& view,
               const DeviceRow& device, Graphed graphed) {
  constexpr int kAxis = 10;
  const bool known = ReadingOf(device.Values(), graphed).has_value();
  const Area title = area.TakeTop(1);
  canvas.Write({title.x + kAxis, title.y, title.width - kAxis}, Word(graphed), kStrong);
  canvas.WriteRight(title, ShowOrWhyNot(device.Values(), graphed), known ? kStrong : kFaint);
  canvas.Fill({area.x + kAxis - 1, area.y, 1, area.height}, canvas.Either(U'│', '|'), kFaint);
  const double top = DrawHistory(canvas, {area.x + kAxis, area.y, area.width - kAxis, area.height},
                                 scene, view, device, graphed);
  if (std::isnan(top)) return;
  canvas.WriteRight({area.x, area.y, kAxis - 1}, Show(top, MetricOf(graphed)), kFaint);
  canvas.WriteRight({area.x, area.y + area.height - 1, kAxis - 1}, "0", kFaint);
}

}  // namespace

int DetailScrollLimit(const Scene& scene, const View& view) {
  const NodeLayout layout(scene, view);
  const DeviceRow* device = Chosen(layout.devices, view.gpus);
  if (!device) return 0;
  const int room =
      BodyOf(view).height - 2 - 2 * GraphHeight(view) - (scene.trouble.empty() ? 0 : 1);
  const auto lines = static_cast<int>(DetailText(*scene.node, *device, view.size.width).size());
  return std::max(lines - room, 0);
}

void DrawDetail(Canvas& canvas, Area area, const Scene& scene, const View& view) {
  const NodeLayout layout(scene, view);
  const DeviceRow* device = Chosen(layout.devices, view.gpus);
  if (!device) {
    canvas.Write(area, " The device is no longer listed.", kFaint);
    return;
  }
  canvas.Rule(area.TakeTop(1), fmt::format("{}: {}", DisplayName(*device->gpu), device->Name()),
              DescribeSpan(scene, view));
  const int half = area.width / 2;
  for (std::size_t i = 0; i < kAll<Graphed>.size() && GraphHeight(view) > 0; i += 2) {
    const Area line = area.TakeTop(GraphHeight(view));
    DrawPanel(canvas, {0, line.y, half - 1, line.height}, scene, view, *device, kAll<Graphed>[i]);
    DrawPanel(canvas, {half, line.y, half - 1, line.height}, scene, view, *device,
              kAll<Graphed>[i + 1]);
  }

  const std::vector<Line> lines = DetailText(*scene.node, *device, area.width);
  const Area rule = area.TakeTop(1);
  const Window window(lines.size(), view.scroll + area.height / 2, area.height);
  canvas.Rule(rule, "Details",
              window.end - window.first < lines.size() ? "lines " + window.Describe() : "");
  for (std::size_t i = window.first; i < window.end; ++i) {
    const int y = area.TakeTop(1).y;
    for (const Phrase& phrase : lines[i])
      canvas.Write({phrase.x, y, area.width - phrase.x}, phrase.text, phrase.style);
  }
}

}  // namespace gpuward::cli::top
