#include <algorithm>

#include "base/time/clock.h"
#include "cli/top/panes.h"
#include "cli/render/units.h"

namespace gpuward::cli::top {
namespace {

enum Place : std::size_t { kGpu, kPid, kUser, kUtilization, kMemory, kTime, kName, kOwner };

std::string_view WhyNone(const Scene& scene, const View& view) {
  if (scene.NodeIsStale()) return "Not known.";
  if (!view.processes.filter.empty()) return "None matches.";
  if (scene.node->processes_shown == Visibility::kOwn) return "None of yours.";
  const bool known = std::ranges::all_of(scene.node->gpus, [](const Gpu& gpu) {
    return gpu.sample.readings[Metric::kRunningProcesses] == 0;
  });
  return known ? "None." : "None that can be listed.";
}

void DrawRow(Canvas& canvas, const Columns& columns, int y, const ProcessRow& row,
             std::chrono::nanoseconds now, bool chosen) {
  const Process& process = *row.process;
  if (chosen) {
    canvas.Fill({0, y, canvas.Extent().width}, ' ', kChosen);
    canvas.Put(0, y, '>', kChosen);
  }
  const auto write = [&](Place place, const std::string& text, Style style = {}) {
    if (text.empty()) style = kFaint;
    columns.Write(canvas, place, y, text.empty() ? "-" : text, chosen ? kChosen : style);
  };
  const std::string place = row.Place();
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

void DrawProcesses(Canvas& canvas, Area area, const Scene& scene, const View& view,
                   std::span<const ProcessRow> rows) {
  const Area rule = area.TakeTop(1);
  if (scene.node->processes_shown == Visibility::kNone) {
    canvas.Rule(rule, "Processes", scene.fleet ? "a node never sends them" : "hidden from here");
    return;
  }
  const Window window(rows.size(), view.processes.place, area.height - 1);
  canvas.Rule(rule,
              scene.node->processes_shown == Visibility::kOwn ? "Your processes" : "Processes",
              (scene.NodeIsStale() ? "" : window.Describe() + ", ") +
                  DescribeListing(view.processes, kWords<ProcessOrder>));
  if (rows.empty()) canvas.Write(area, fmt::format(" {}", WhyNone(scene, view)), kFaint);
  if (rows.empty() || area.height < 2) return;

  const bool partitioned = std::ranges::any_of(
      rows, [](const ProcessRow& row) { return !row.process->partition_uuid.empty(); });
  const Columns columns({{"GPU", partitioned ? 10 : 3},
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
    DrawRow(canvas, columns, area.TakeTop(1).y, row, scene.now,
            view.on_processes && row.Id() == view.processes.cursor);
}

}  // namespace gpuward::cli::top
