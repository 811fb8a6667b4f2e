#include <algorithm>

#include <fmt/core.h>

#include "cli/top/charts.h"
#include "cli/top/panes.h"

namespace gpuward::cli::top {
namespace {

constexpr int kHeadings = 2;  // A rule, and the names of the columns.
constexpr int kMinForGraphs = 4;
constexpr int kMinForProcesses = kHeadings + 3;
constexpr int kNarrowestInGrid = 16;

using Finding = std::pair<std::string, Colour>;

/// The worst first. GPUs that share a fault share its line.
std::vector<Finding> FindingsOf(const Node& node) {
  std::vector<std::pair<const HealthReason*, std::string>> faults;
  for (const Gpu& gpu : node.gpus) {
    for (const HealthReason& reason : gpu.reasons) {
      const auto same = std::ranges::find_if(
          faults, [&](const auto& fault) { return fault.first->message == reason.message; });
      if (same == faults.end()) {
        faults.emplace_back(&reason, DisplayName(gpu));
      } else if (same->second.size() < 24) {
        same->second += ", " + DisplayName(gpu);
      } else if (!same->second.ends_with("more")) {
        same->second += " and more";
      }
    }
  }
  std::ranges::sort(faults, {}, [](const auto& fault) {
    return std::pair(-static_cast<int>(fault.first->severity), std::string_view(fault.second));
  });
  std::vector<Finding> findings;
  findings.reserve(faults.size());
  for (const auto& [reason, gpus] : faults)
    findings.emplace_back(fmt::format("{}: {}", gpus, reason->message), ColourOf(reason->severity));
  for (const DriverStatus& driver : node.drivers) {
    if (!driver.message.empty())
      findings.emplace_back(fmt::format("{} driver: {}", Word(driver.vendor), driver.message),
                            Colour::kYellow);
  }
  return findings;
}

void DrawFindings(Canvas& canvas, Area& area, const Node& node) {
  const std::vector<Finding> findings = FindingsOf(node);
  const std::size_t shown = std::min<std::size_t>(findings.size(), area.height > 16 ? 4 : 2);
  for (std::size_t i = 0; i < shown; ++i) {
    Area line = area.TakeTop(1);
    if (i + 1 == shown && shown < findings.size())
      line.width =
          canvas.WriteRight(line, fmt::format(" (+{}) ", findings.size() - shown), kStrong);
    canvas.Write(line, " ! " + findings[i].first, {findings[i].second});
  }
}

void DrawGpus(Canvas& canvas, Area& area, const Scene& scene, const View& view,
              const NodeLayout& layout) {
  const std::span<const DeviceRow> all = layout.devices;
  GpuTable table{all, view.gpus.cursor, !view.on_processes, layout.folded, scene.NodeIsStale()};
  const Area rule = area.TakeTop(1);
  Window window(all.size(), view.gpus.place, layout.room - kHeadings);
  if (all.empty()) {
    canvas.Write(area.TakeTop(1), scene.node->gpus.empty() ? " No GPU to show." : " None matches.",
                 kFaint);
  } else if (layout.across == 0) {
    table.rows = all.subspan(window.first, window.end - window.first);
    DrawGpuTable(canvas, area.TakeTop(1 + static_cast<int>(table.rows.size())), table, scene, view);
  } else {
    const std::size_t across = layout.across;
    const Window lines((all.size() + across - 1) / across, view.gpus.place / across,
                       layout.room - kHeadings - 1);
    window.first = lines.first * across;
    window.end = std::min(lines.end * across, all.size());
    table.rows = all.subspan(window.first, window.end - window.first);
    DrawGpuGrid(canvas, area.TakeTop(static_cast<int>(lines.end - lines.first)), table,
                layout.across);
    table.rows = all.subspan(std::min(view.gpus.place, all.size() - 1), 1);
    table.focused = false;
    DrawGpuTable(canvas, area.TakeTop(2), table, scene, view);
  }
  const bool with_parts = !std::ranges::all_of(all, &DeviceRow::IsGpu);
  canvas.Rule(rule, with_parts ? "Devices" : "GPUs",
              window.Describe() + ", " + DescribeListing(view.gpus, kWords<GpuOrder>));
}

}  // namespace

NodeLayout::NodeLayout(const Scene& scene, const View& view) {
  if (!scene.node) return;
  const int height = BodyOf(view).height;
  const int for_processes = scene.node->processes_shown == Visibility::kNone ? 0 : kMinForProcesses;
  room = std::max(height - for_processes, kHeadings + 2);
  devices = DeviceRows(scene.node->gpus, view.gpus, true);
  if (view.unfolded || view.page == Page::kDetail ||
      std::ssize(devices) + kHeadings + kMinForGraphs <= room)
    return;
  folded = true;
  devices = DeviceRows(scene.node->gpus, view.gpus, false);
  if (std::ssize(devices) + kHeadings <= room) return;
  const int most = std::max(view.size.width / kNarrowestInGrid, 1);
  across = most >= 8 ? 8 : most;
}

void DrawNode(Canvas& canvas, Area area, const Scene& scene, const View& view) {
  const NodeLayout layout(scene, view);
  DrawGpus(canvas, area, scene, view, layout);
  DrawFindings(canvas, area, *scene.node);

  const std::vector<ProcessRow> processes = ProcessRows(*scene.node, view.processes);
  int wanted = 1;
  if (scene.node->processes_shown != Visibility::kNone) {
    // Not by the filtered count, or the graphs would jump with each letter that is typed.
    std::size_t count = 0;
    for (const Gpu& gpu : scene.node->gpus) count += gpu.sample.processes.size();
    const int most = std::max(area.height * (view.on_processes ? 3 : 2) / 5, kMinForProcesses);
    wanted = std::clamp(kHeadings + static_cast<int>(count), kMinForProcesses, most);
  }
  if (area.height - wanted >= kMinForGraphs && !layout.devices.empty())
    DrawGraphs(canvas, area.TakeTop(area.height - wanted), scene, view, layout.devices);
  DrawProcesses(canvas, area, scene, view, processes);
}

}  // namespace gpuward::cli::top
