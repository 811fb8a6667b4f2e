#include <algorithm>

#include <fmt/core.h>

#include "cli/top/charts.h"
#include "cli/top/panes.h"
#include "control/node_text.h"

namespace gpuward::cli::top {
namespace {

constexpr int kHeadings = 2;  // A horizontal rule, and the column headings.
constexpr int kMinForGraphs = 4;
constexpr int kMinForProcesses = kHeadings + 3;
constexpr int kMinGridCellWidth = 16;

using FindingLine = std::pair<std::string, Colour>;

/// Returns the worst findings first. GPUs with the same fault share one line.
std::vector<FindingLine> FindingsOf(const Node& node) {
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
  for (const HealthReason& finding : node.findings) {
    if (finding.severity != Health::kOk) faults.emplace_back(&finding, "Node");
  }
  std::ranges::sort(faults, {}, [](const auto& fault) {
    return std::pair(-static_cast<int>(fault.first->severity), std::string_view(fault.second));
  });
  std::vector<FindingLine> findings;
  findings.reserve(faults.size());
  for (const auto& [reason, gpus] : faults)
    findings.emplace_back(fmt::format("{}: {}", gpus, reason->message), ColourOf(reason->severity));
  for (const DriverStatus& driver : BadDriversWithoutFinding(node)) {
    if (!driver.message.empty())
      findings.emplace_back(fmt::format("{} driver: {}", EnumName(driver.vendor), driver.message),
                            Colour::kYellow);
  }
  if (const auto drain = DrainNoticeOf(node.drain, node.name))
    findings.emplace_back("Node: " + drain->message, Colour::kYellow);
  return findings;
}

void DrawFindings(Canvas& canvas, Area& area, const Node& node) {
  const std::vector<FindingLine> findings = FindingsOf(node);
  const std::size_t shown = std::min<std::size_t>(findings.size(), area.height > 16 ? 4 : 2);
  for (std::size_t i = 0; i < shown; ++i) {
    Area line = area.TakeTop(1);
    if (i + 1 == shown && shown < findings.size())
      line.width =
          canvas.WriteRight(line, fmt::format(" (+{}) ", findings.size() - shown), kStrong);
    canvas.Write(line, " ! " + findings[i].first, {findings[i].second});
  }
}

void DrawGpus(Canvas& canvas, Area& area, const TopData& data, const ViewState& view,
              const NodeLayout& layout) {
  const std::span<const DeviceRow> all = layout.devices;
  GpuTable table{all, view.gpus.cursor, !view.on_processes, layout.folded, data.NodeIsStale()};
  if (data.node) table.drain = data.node->drain;
  const Area rule = area.TakeTop(1);
  ScrollWindow window(all.size(), view.gpus.cursor_index, layout.max_lines - kHeadings);
  if (all.empty()) {
    canvas.Write(area.TakeTop(1), data.node->gpus.empty() ? " No GPU to show." : " None matches.",
                 kFaint);
  } else if (layout.per_line == 0) {
    table.rows = all.subspan(window.first, window.end - window.first);
    DrawGpuTable(canvas, area.TakeTop(1 + static_cast<int>(table.rows.size())), table, data, view);
  } else {
    const std::size_t per_line = layout.per_line;
    const ScrollWindow lines((all.size() + per_line - 1) / per_line,
                             view.gpus.cursor_index / per_line, layout.max_lines - kHeadings - 1);
    window.first = lines.first * per_line;
    window.end = std::min(lines.end * per_line, all.size());
    table.rows = all.subspan(window.first, window.end - window.first);
    DrawGpuGrid(canvas, area.TakeTop(static_cast<int>(lines.end - lines.first)), table,
                layout.per_line);
    table.rows = all.subspan(std::min(view.gpus.cursor_index, all.size() - 1), 1);
    table.focused = false;
    DrawGpuTable(canvas, area.TakeTop(2), table, data, view);
  }
  const bool with_parts = !std::ranges::all_of(all, &DeviceRow::IsGpu);
  canvas.DrawRule(rule, with_parts ? "Devices" : "GPUs",
                  window.Describe() + ", " + DescribeListState(view.gpus, kEnumNames<GpuOrder>));
}

}  // namespace

NodeLayout::NodeLayout(const TopData& data, const ViewState& view) {
  if (!data.node) return;
  const int height = BodyOf(view).height;
  const int for_processes =
      data.node->processes_shown == ProcessVisibility::kNone ? 0 : kMinForProcesses;
  max_lines = std::max(height - for_processes, kHeadings + 2);
  devices = DeviceRows(data.node->gpus, data.node->drain, view.gpus, true);
  if (view.unfolded || view.page == TopPage::kDetail ||
      std::ssize(devices) + kHeadings + kMinForGraphs <= max_lines)
    return;
  folded = true;
  devices = DeviceRows(data.node->gpus, data.node->drain, view.gpus, false);
  if (std::ssize(devices) + kHeadings <= max_lines) return;
  const int limit = std::max(view.size.width / kMinGridCellWidth, 1);
  per_line = limit >= 8 ? 8 : limit;
}

void DrawNode(Canvas& canvas, Area area, const TopData& data, const ViewState& view) {
  const NodeLayout layout(data, view);
  DrawGpus(canvas, area, data, view, layout);
  DrawFindings(canvas, area, *data.node);

  const std::vector<ProcessRow> processes =
      ProcessRows(*data.node, data.command_lines, view.processes);
  int wanted = 1;
  if (data.node->processes_shown != ProcessVisibility::kNone) {
    // This counts unfiltered processes, or the graphs would jump with each letter of a filter.
    std::size_t count = 0;
    for (const Gpu& gpu : data.node->gpus) count += gpu.sample.processes.size();
    const int limit = std::max(area.height * (view.on_processes ? 3 : 2) / 5, kMinForProcesses);
    wanted = std::clamp(kHeadings + static_cast<int>(count), kMinForProcesses, limit);
  }
  if (area.height - wanted >= kMinForGraphs && !layout.devices.empty())
    DrawGraphs(canvas, area.TakeTop(area.height - wanted), data, view, layout.devices);
  DrawProcesses(canvas, area, data, view, processes);
}

}  // namespace gpuward::cli::top
