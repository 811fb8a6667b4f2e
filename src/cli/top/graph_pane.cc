#include <algorithm>
#include <cmath>
#include <utility>

#include "cli/render/gpu_table.h"
#include "cli/top/charts.h"
#include "cli/top/panes.h"
#include "cli/render/units.h"

namespace gpuward::cli::top {
namespace {

constexpr Size kSmallestCard{13, 3};

/// Across and down. It shows as many as it can, in the shape nearest to a wide strip.
Size GridFor(int count, Area area) {
  const int most_across = std::max(area.width / kSmallestCard.width, 1);
  const int most_down = std::max(area.height / kSmallestCard.height, 1);
  Size best{most_across, most_down};
  double best_score = 0;
  for (int down = 1; down <= std::min(most_down, count); ++down) {
    const int across = (count + down - 1) / down;
    const int height = area.height / down - 1;
    const double score = std::min(area.width / (7.0 * across), static_cast<double>(height));
    if (across <= most_across && score > best_score) {
      best = {across, down};
      best_score = score;
    }
  }
  return best;
}

void DrawCard(Canvas& canvas, Area card, const Scene& scene, const View& view,
              const DeviceRow& device, bool chosen) {
  Area title = card.TakeTop(1);
  const bool known = ReadingOf(device.Values(), view.graphed).has_value();
  title.width = canvas.WriteRight(title, ShowOrWhyNot(device.Values(), view.graphed),
                                  known ? kStrong : kFaint) -
                1 - title.x;
  std::string name = fmt::format("{} {}", ShowIndex(*device.gpu), device.Name(title.width - 2));
  if (WidthOf(name) > title.width) name = DisplayName(*device.gpu);
  canvas.Write(title, name, chosen ? kAccent : Style{});
  canvas.Fill({card.x, card.y, 1, card.height}, canvas.Either(U'│', '|'), kFaint);
  DrawHistory(canvas, {card.x + 1, card.y, card.width - 1, card.height}, scene, view, device,
              view.graphed);
}

}  // namespace

Colour ColourOf(Graphed graphed) {
  constexpr std::array kColours{Colour::kPlain, Colour::kBlue, Colour::kMagenta, Colour::kPlain};
  return kColours[static_cast<std::size_t>(graphed)];
}

double DrawHistory(Canvas& canvas, Area area, const Scene& scene, const View& view,
                   const DeviceRow& device, Graphed graphed) {
  if (area.width <= 0 || area.height <= 0 || !scene.node) return NAN;
  std::vector<double> values =
      scene.history.Resample(device.Id(), graphed, WallTimeOf(*scene.node, scene.now),
                             kSpans[view.span], GraphSteps(canvas, area));
  double scale = scene.history.Scale(device.Id(), graphed);
  if (std::isnan(scale)) {
    for (const double value : values) scale = std::fmax(scale, value);
    if (scale <= 0) scale = 1;
  }
  for (double& value : values) value /= scale;
  DrawGraph(canvas, area, values, ColourOf(graphed));
  return scale;
}

void DrawGraphs(Canvas& canvas, Area area, const Scene& scene, const View& view,
                std::span<const DeviceRow> devices) {
  const Area rule = area.TakeTop(1);
  const Gpu* chosen = devices[std::min(view.gpus.place, devices.size() - 1)].gpu;
  std::vector<DeviceRow> gpus;
  std::ranges::copy_if(devices, std::back_inserter(gpus), &DeviceRow::IsGpu);
  const Size grid = GridFor(static_cast<int>(gpus.size()), area);
  const Window window(gpus.size(), std::ranges::find(gpus, chosen, &DeviceRow::gpu) - gpus.begin(),
                      grid.width * grid.height);
  const bool all = window.end - window.first == gpus.size();
  canvas.Rule(rule, Word(view.graphed),
              (all ? "" : window.Describe() + ", ") + DescribeSpan(scene, view));
  const int width = area.width / grid.width;
  const int height = area.height / grid.height;
  for (int i = 0; std::cmp_less(i, window.end - window.first); ++i) {
    const DeviceRow& gpu = gpus[window.first + i];
    const Area card{area.x + 1 + i % grid.width * width, area.y + i / grid.width * height,
                    width - 2, grid.height > 1 && height >= 7 ? height - 1 : height};
    DrawCard(canvas, card, scene, view, gpu, gpu.gpu == chosen);
  }
}

std::string DescribeSpan(const Scene& scene, const View& view) {
  return fmt::format("last {} min{}", kSpans[view.span].count(),
                     scene.history_trouble.empty() ? "" : ", " + scene.history_trouble);
}

std::string ShowOrWhyNot(const Readings& readings, Graphed graphed) {
  constexpr auto kReasons = Words("-", "denied", "off", "asleep", "stale", "error");
  static_assert(kReasons.size() == kWords<Missing>.size());
  const Reading reading = ReadingOf(readings, graphed);
  return reading ? Show(*reading, MetricOf(graphed))
                 : std::string(kReasons[static_cast<std::size_t>(reading.error())]);
}

}  // namespace gpuward::cli::top
