#include <algorithm>

#include "base/text/unicode.h"
#include "cli/render/gpu_table.h"
#include "cli/render/units.h"
#include "cli/top/panes.h"

namespace gpuward::cli::top {
namespace {

enum ColumnId : std::size_t {
  kGpu,
  kPid,
  kUser,
  kUtilization,
  kMemory,
  kCpu,
  kAge,
  kIdle,
  kOwner,
  kCommand
};

// No terminal has room for more, and escaping a whole command line in each frame would be slow.
constexpr std::size_t kMaxCommandBytes = 2048;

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
             const TopData& data, bool selected) {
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
  write(kCpu, process.cpu_cores.transform(ShowRatio).value_or(""));
  write(kAge, ShowAge(process, data.node->taken_at));
  write(kIdle, ShowIdleTime(row));
  write(kOwner, OwnersOf(process), {Colour::kMagenta});
  const std::string command =
      ShowCommand(process, data.command_lines, columns.At(kCommand, y).width);
  write(kCommand,
        command.empty() ? process.name : std::string(TruncateToBytes(command, kMaxCommandBytes)),
        kStrong);
}

}  // namespace

void DrawProcesses(Canvas& canvas, Area area, const TopData& data, const ViewState& view,
                   std::span<const ProcessRow> rows) {
  const Area rule = area.TakeTop(1);
  if (data.node->processes_shown == ProcessVisibility::kNone) {
    canvas.DrawRule(rule, "Processes", data.fleet ? "see gpuward ps --node" : "hidden from here");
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
  int owner_width = 0;
  for (const Gpu& gpu : data.node->gpus) {
    for (const Process& process : gpu.sample.processes)
      owner_width = std::max(owner_width, WidthOf(OwnersOf(process)));
  }
  const ColumnLayout columns({{"GPU", partitioned ? 10 : 3},
                              {"PID", 7, 7, 0, true},
                              {"USER", 8, 12, 2},
                              {"UTIL", 4, 4, 5, true},
                              {"MEMORY", 9, 9, 1, true},
                              {"CPU", 5, 5, 6, true},
                              {"AGE", 7, 7, 7, true},
                              {"IDLE", 8, 8, 4, true},
                              {"JOB OR POD", owner_width > 0 ? 14 : 0, owner_width, 3},
                              {"COMMAND", 15, area.width}},
                             area.width);
  columns.WriteHeadings(canvas, area.TakeTop(1).y);
  for (const ProcessRow& row : rows.subspan(window.first, window.end - window.first))
    DrawRow(canvas, columns, area.TakeTop(1).y, row, data,
            view.on_processes && row.Id() == view.processes.cursor);
}

}  // namespace gpuward::cli::top
