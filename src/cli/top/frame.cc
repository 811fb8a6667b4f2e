#include <algorithm>

#include "base/time/elapsed_text.h"
#include "base/time/timestamp.h"
#include "cli/render/units.h"
#include "cli/top/panes.h"

namespace gpuward::cli::top {
namespace {

constexpr Dimensions kMinSize{40, 10};

std::string DriversOf(const Node& node) {
  std::string text = node.source == SnapshotOrigin::kOnDemand ? "on demand  " : "";
  for (const DriverStatus& driver : node.drivers)
    text += fmt::format("{} {}  ", EnumName(driver.vendor),
                        driver.state == DriverState::kOk ? driver.version : EnumName(driver.state));
  return text;
}

void DrawTitle(Canvas& canvas, const TopData& data, const ViewState& view) {
  Area line{0, 0, view.size.width - 1};
  const auto left = [&](std::string_view text, GlyphStyle style) {
    const int end = canvas.Write(line, text, style) + 1;
    line = {end, 0, line.Right() - end};
  };
  const auto right = [&](std::string_view text, GlyphStyle style) {
    line.width = canvas.WriteRight(line, text, style) - 1 - line.x;
  };
  const auto stale = [&](std::chrono::nanoseconds since) {
    right(fmt::format(" STALE {} ", FormatElapsed(std::max(Seconds(data.now - since), 0.0))),
          {Colour::kRed, true, true});
  };
  constexpr GlyphStyle kSimulated{Colour::kYellow, false, true};
  left(" gpuward top ", {Colour::kCyan, true, true});
  if (view.size.width >= 70) right(FormatLocalTime(data.clock).substr(11), {});
  if (view.page == TopPage::kFleet) {
    if (data.FleetIsStale()) stale(data.fleet->read_at);
    if (std::ranges::any_of(data.fleet->nodes, [](auto& node) { return node.summary.simulated; }))
      right(" SIMULATED ", kSimulated);
    left("fleet", kStrong);
    return;
  }
  if (data.NodeIsStale()) stale(data.node->taken_at);
  if (data.node && !data.node->simulation.empty()) {
    const std::string& name = data.node->simulation;
    const bool named = WidthOf(name) <= line.width - 40;
    right(named ? fmt::format(" SIMULATED: {} ", name) : " SIMULATED ", kSimulated);
  }
  if (data.fleet) left("fleet /", kFaint);
  left(data.node ? data.node->name : view.open_node, kStrong);
  if (!data.node) return;
  std::string drivers = " " + DriversOf(*data.node);
  while (drivers.contains("  ") && WidthOf(drivers) > line.width)
    drivers.resize(drivers.rfind("  "));
  if (WidthOf(drivers) <= line.width) left(drivers, kFaint);
}

using Hints = std::vector<std::pair<std::string_view, std::string_view>>;

Hints HintsFor(const TopData& data, const ViewState& view) {
  if (view.overlay == Overlay::kSignal)
    return {{"y", "send"}, {"Left Right", "another signal"}, {"n", "cancel"}};
  if (view.overlay != Overlay::kNone) return {{"Esc", "close"}};
  Hints hints{{"?", "help"}, {"q", "quit"}};
  if (view.page == TopPage::kDetail) {
    hints.insert(
        hints.end(),
        {{"Esc", "back"}, {"Left Right", "device"}, {"Up Down", "scroll"}, {"+ -", "zoom"}});
    return hints;
  }
  if (view.page == TopPage::kNode)
    hints.push_back(data.fleet
                        ? Hints::value_type("Esc", "fleet")
                        : Hints::value_type("Tab", view.on_processes ? "GPUs" : "processes"));
  if (view.page == TopPage::kNode && view.on_processes) hints.emplace_back("x", "signal");
  hints.insert(hints.end(), {{"Enter", view.page == TopPage::kFleet ? "open" : "detail"},
                             {"s", "sort"},
                             {"/", "filter"}});
  if (view.page == TopPage::kNode)
    hints.insert(hints.end(), {{"g", "graph"}, {"+ -", "zoom"}, {"p", "all rows"}});
  return hints;
}

void DrawFooter(Canvas& canvas, const TopData& data, const ViewState& view) {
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
  for (const auto& [key, action] : HintsFor(data, view)) {
    if (line.x + WidthOf(key) + 1 + WidthOf(action) > line.width + 1) break;
    line.x = canvas.Write(line, key, kAccent) + 1;
    line.x = canvas.Write(line, action) + 2;
  }
}

}  // namespace

Area BodyOf(const ViewState& view) { return {0, 1, view.size.width, view.size.height - 2}; }

Canvas DrawFrame(const TopData& data, const ViewState& view) {
  Canvas canvas(view.size, view.unicode);
  if (view.size.width < kMinSize.width || view.size.height < kMinSize.height) {
    canvas.Write({0, 0, view.size.width},
                 fmt::format("Too small: {}x{} is needed", kMinSize.width, kMinSize.height));
    return canvas;
  }
  DrawTitle(canvas, data, view);
  Area body = BodyOf(view);
  const std::string& error = view.page == TopPage::kFleet ? data.fleet->error : data.error;
  if (!error.empty()) canvas.Write(body.TakeTop(1), " " + error, {Colour::kRed, true});
  if (view.page == TopPage::kFleet) {
    DrawFleet(canvas, body, data, view);
  } else if (!data.node) {
    if (error.empty()) canvas.Write(body, " Asking the node...", kFaint);
  } else if (view.page == TopPage::kDetail) {
    DrawDetail(canvas, body, data, view);
  } else {
    DrawNode(canvas, body, data, view);
  }
  DrawDialog(canvas, data, view);
  DrawFooter(canvas, data, view);
  return canvas;
}

}  // namespace gpuward::cli::top
