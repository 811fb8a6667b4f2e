#include <algorithm>

#include "base/time/clock.h"
#include "cli/render/gpu_table.h"
#include "cli/render/units.h"
#include "cli/top/panes.h"

namespace gpuward::cli::top {
namespace {

enum ColumnId : std::size_t { kGpu, kPid, kUser, kUtilization, kMemory, kTime, kName, kOwner };

std::string_view WhyNone(const TopData& data, const ViewState& view) {
  if (data.NodeIsStale()) return "Not known.";
  if (!view.processes.filter.empty()) return "None matches.";
  if (data.node->processes_shown == ProcessVisibility::kOwn) return "None of yours.";
  const bool known = std::ranges::all_of(data.node->gpus, [](const Gpu& gpu) {
    return gpu.sample.readings[Metric::kRunningProcesses] == 0;
  });
  return known ? "None." : "None that can be listed.";
}

void DrawRow(Canvas& canvas, const ColumnLayout& columns, int y, const ProcessRow& row,
             std::chrono::nanoseconds now, bool selected) {
  const Process& process = *row.process;
  if (selected) {
    canvas.Fill({0, y, canvas.GetSize().width}, ' ', kSelected);
    canvas.Put(0, y, '>', kSelected);
  }
  const auto write = [&](ColumnId column, const std::string& text, GlyphStyle style = {}) {
    if (text.empty()) style = kFaint;
    columns.Write(canvas, column, y, text.empty() ? "-" : text, selected ? kSelected : style);
  };
  const std::string place = ShowDeviceOf(*row.gpu, process);
  write(kGpu,
        std::string(3 - std::min<std::size_t>({place.find(' '), place.size(), 3}), ' ') + place);
  write(kPid, std::to_string(process.pid));
  write(kUser, process.user);
  write(kUtilization, process.utilization_ratio.transform(ShowRatio).value_or(""));
  write(kMemory, process.memory_used_bytes.transform(ShowBytes).value_or(""));
  const bool dated = process.started_at.count() > 0 && process.started_at <= now;
  write(kTime, dated ? ShowDuration(Seconds(now - process.started_at)) : "");
  write(kName, process.name, kStrong);
  write(kOwner, OwnersOf(process), {Colour::kMagenta});
}

}  // namespace

void DrawProcesses(Canvas& canvas, Area area, const TopData& data, const ViewState& view,
                   std::span<const ProcessRow> rows) {
  const Area rule = area.TakeTop(1);
  if (data.node->processes_shown == ProcessVisibility::kNone) {
    canvas.DrawRule(rule, "Processes", data.fleet ? "a node never sends them" : "hidden from here");
    return;
  }
  const ScrollWindow window(rows.size(), view.processes.cursor_index, area.height - 1);
  canvas.DrawRule(
      rule, data.node->processes_shown == ProcessVisibility::kOwn ? "Your processes" : "Processes",
      (data.NodeIsStale() ? "" : window.Describe() + ", ") +
          DescribeListState(view.processes, kEnumNames<ProcessOrder>));
  if (rows.empty()) canvas.Write(area, fmt::format(" {}", WhyNone(data, view)), kFaint);
  if (rows.empty() || area.height < 2) return;

  const bool partitioned = std::ranges::any_of(
      rows, [](const ProcessRow& row) { return !row.process->partition_uuid.empty(); });
  const ColumnLayout columns({{"GPU", partitioned ? 10 : 3},
                              {"PID", 7, 7, 0, true},
                              {"USER", 8, 12, 2},
                              {"UTIL", 4, 4, 4, true},
                              {"MEMORY", 9, 9, 1, true},
                              {"TIME", area.width >= 100 ? 7 : 0, 7, 5, true},
                              {"PROCESS", 15, 20},
                              {"JOB OR POD", 14, 100, 3}},
                             area.width);
  columns.WriteHeadings(canvas, area.TakeTop(1).y);
  for (const ProcessRow& row : rows.subspan(window.first, window.end - window.first))
    DrawRow(canvas, columns, area.TakeTop(1).y, row, data.now,
            view.on_processes && row.Id() == view.processes.cursor);
}

}  // namespace gpuward::cli::top
