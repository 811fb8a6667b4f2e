#include <algorithm>

#include "base/time/timestamp.h"
#include "cli/top/panes.h"
#include "cli/render/units.h"

namespace gpuward::cli::top {
namespace {

constexpr Size kSmallest{40, 10};

std::string DriversOf(const Node& node) {
  std::string text = node.source == Source::kOnDemand ? "on demand  " : "";
  for (const DriverStatus& driver : node.drivers)
    text += fmt::format("{} {}  ", Word(driver.vendor),
                        driver.state == DriverState::kOk ? driver.version : Word(driver.state));
  return text;
}

void DrawTitle(Canvas& canvas, const Scene& scene, const View& view) {
  Area line{0, 0, view.size.width - 1};
  const auto left = [&](std::string_view text, Style style) {
    const int end = canvas.Write(line, text, style) + 1;
    line = {end, 0, line.Right() - end};
  };
  const auto right = [&](std::string_view text, Style style) {
    line.width = canvas.WriteRight(line, text, style) - 1 - line.x;
  };
  const auto stale = [&](std::chrono::nanoseconds since) {
    right(fmt::format(" STALE {} ", ShowDuration(std::max(Seconds(scene.now - since), 0.0))),
          {Colour::kRed, true, true});
  };
  constexpr Style kSimulated{Colour::kYellow, false, true};
  left(" gpuward top ", {Colour::kCyan, true, true});
  if (view.size.width >= 70) right(FormatLocalTime(scene.clock).substr(11), {});
  if (view.page == Page::kFleet) {
    if (scene.FleetIsStale()) stale(scene.fleet->read_at);
    if (std::ranges::any_of(scene.fleet->nodes, [](auto& node) { return node.summary.simulated; }))
      right(" SIMULATED ", kSimulated);
    left("fleet", kStrong);
    return;
  }
  if (scene.NodeIsStale()) stale(scene.node->taken_at);
  if (scene.node && !scene.node->simulation.empty()) {
    const std::string& name = scene.node->simulation;
    const bool named = WidthOf(name) <= line.width - 40;
    right(named ? fmt::format(" SIMULATED: {} ", name) : " SIMULATED ", kSimulated);
  }
  if (scene.fleet) left("fleet /", kFaint);
  left(scene.node ? scene.node->name : view.open_node, kStrong);
  if (!scene.node) return;
  std::string drivers = " " + DriversOf(*scene.node);
  while (drivers.contains("  ") && WidthOf(drivers) > line.width)
    drivers.resize(drivers.rfind("  "));
  if (WidthOf(drivers) <= line.width) left(drivers, kFaint);
}

using Hints = std::vector<std::pair<std::string_view, std::string_view>>;

Hints HintsFor(const Scene& scene, const View& view) {
  if (view.overlay == Overlay::kSignal)
    return {{"y", "send"}, {"Left Right", "another signal"}, {"n", "cancel"}};
  if (view.overlay != Overlay::kNone) return {{"Esc", "close"}};
  Hints hints{{"?", "help"}, {"q", "quit"}};
  if (view.page == Page::kDetail) {
    hints.insert(
        hints.end(),
        {{"Esc", "back"}, {"Left Right", "device"}, {"Up Down", "scroll"}, {"+ -", "zoom"}});
    return hints;
  }
  if (view.page == Page::kNode)
    hints.push_back(scene.fleet
                        ? Hints::value_type("Esc", "fleet")
                        : Hints::value_type("Tab", view.on_processes ? "GPUs" : "processes"));
  if (view.page == Page::kNode && view.on_processes) hints.emplace_back("x", "signal");
  hints.insert(
      hints.end(),
      {{"Enter", view.page == Page::kFleet ? "open" : "detail"}, {"s", "sort"}, {"/", "filter"}});
  if (view.page == Page::kNode)
    hints.insert(hints.end(), {{"g", "graph"}, {"+ -", "zoom"}, {"p", "all rows"}});
  return hints;
}

void DrawFooter(Canvas& canvas, const Scene& scene, const View& view) {
  Area line{1, view.size.height - 1, view.size.width - 2};
  if (view.overlay == Overlay::kFilter) {
    line.x = canvas.Write(line, "Filter: ", kAccent);
    canvas.Put(canvas.Write(line, view.Focused().filter), line.y, ' ', {.reverse = true});
    return;
  }
  if (!view.notice.empty()) {
    canvas.Write(line, view.notice, {Colour::kYellow, true});
    return;
  }
  for (const auto& [key, deed] : HintsFor(scene, view)) {
    if (line.x + WidthOf(key) + 1 + WidthOf(deed) > line.width + 1) break;
    line.x = canvas.Write(line, key, kAccent) + 1;
    line.x = canvas.Write(line, deed) + 2;
  }
}

}  // namespace

Area BodyOf(const View& view) { return {0, 1, view.size.width, view.size.height - 2}; }

Canvas DrawFrame(const Scene& scene, const View& view) {
  Canvas canvas(view.size, view.unicode);
  if (view.size.width < kSmallest.width || view.size.height < kSmallest.height) {
    canvas.Write({0, 0, view.size.width},
                 fmt::format("Too small: {}x{} is needed", kSmallest.width, kSmallest.height));
    return canvas;
  }
  DrawTitle(canvas, scene, view);
  Area body = BodyOf(view);
  const std::string& trouble = view.page == Page::kFleet ? scene.fleet->trouble : scene.trouble;
  if (!trouble.empty()) canvas.Write(body.TakeTop(1), " " + trouble, {Colour::kRed, true});
  if (view.page == Page::kFleet) {
    DrawFleet(canvas, body, scene, view);
  } else if (!scene.node) {
    if (trouble.empty()) canvas.Write(body, " Asking the node...", kFaint);
  } else if (view.page == Page::kDetail) {
    DrawDetail(canvas, body, scene, view);
  } else {
    DrawNode(canvas, body, scene, view);
  }
  DrawDialog(canvas, scene, view);
  DrawFooter(canvas, scene, view);
  return canvas;
}

}  // namespace gpuward::cli::top
