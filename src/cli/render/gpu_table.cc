#include "cli/render/gpu_table.h"

#include <algorithm>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "cli/render/table.h"
#include "cli/render/units.h"
#include "control/node_text.h"
#include "model/model_name.h"
#include "model/process_list.h"

namespace gpuward::cli {
namespace {

std::size_t CountLines(std::string_view text) { return std::ranges::count(text, '\n'); }

bool HasPartitionsOrTiles(const Gpu& gpu) {
  return !gpu.sample.partitions.empty() || !gpu.sample.tiles.empty();
}

TableCell TemperatureCell(const Readings& readings) {
  const bool hot =
      readings.IsSet(Metric::kThrottleThermal) || readings.IsSet(Metric::kThrottleHardwareThermal);
  return {HasOnlyHotspot(readings) ? Show(readings, Metric::kHotspotTemperature) + "*"
                                   : Show(readings, Metric::kTemperature),
          hot ? TextStyle::kRed : TextStyle::kNone};
}

/// A cell is blank if its metric does not apply at this level, such as a partition's temperature.
std::vector<TableCell> ReadingCells(const Readings& readings, std::span<const Metric> metrics,
                                    DeviceLevel level) {
  std::vector<TableCell> cells;
  const auto add = [&](Metric metric, TableCell cell) {
    cells.push_back(InfoOf(metric).AppliesTo(level) ? std::move(cell) : TableCell());
  };
  for (const Metric metric : metrics) add(metric, {Show(readings, metric)});
  if (!metrics.empty()) return cells;
  const Metric fan = readings[Metric::kFanSpeed] ? Metric::kFanSpeed : Metric::kFanRpm;
  add(Metric::kUtilization, {Show(readings, Metric::kUtilization)});
  add(Metric::kSmActive, {Show(readings, Metric::kSmActive)});
  add(Metric::kMemoryUsed, {ShowFraction(readings, Metric::kMemoryUsed, Metric::kMemoryTotal)});
  add(Metric::kTemperature, TemperatureCell(readings));
  add(Metric::kPower, {ShowFraction(readings, Metric::kPower, Metric::kPowerLimit)});
  add(Metric::kCoreClock, {Show(readings, Metric::kCoreClock)});
  add(fan, {Show(readings, fan)});
  return cells;
}

std::string OmittedRowsNote(std::string_view what, const Terminal& terminal) {
  return terminal.Paint(
             TruncateToWidth(fmt::format("{}: gpuward list --all", what), terminal.columns),
             TextStyle::kDim) +
         '\n';
}

std::string GpuTable(std::span<const Gpu> gpus, const DrainStatus& drain, const Terminal& terminal,
                     std::span<const Metric> metrics, bool with_partitions) {
  std::vector<TableColumn> columns{
      {"GPU", true}, {"NAME", false, 2, 16}, {"HEALTH"}, {"STATE", false, 6}};
  for (const Metric metric : metrics) columns.push_back({std::string(InfoOf(metric).key), true});
  if (metrics.empty()) {
    // SM activity is a MIG instance's only measure of load, so its column is then kept longer.
    const int sm_drop_priority = with_partitions ? 5 : 7;
    columns.insert(columns.end(), {{"UTIL", true},
                                   {"SM", true, sm_drop_priority, 0, true},
                                   {"MEMORY", true, 1},
                                   {"TEMP", true, 3},
                                   {"POWER", true, 4},
                                   {"CLOCK", true, 8},
                                   {"FAN", true, 9, 0, true}});
  }
  TextTable table(columns);
  const auto add = [&](std::vector<TableCell> row, const Readings& readings, DeviceLevel level) {
    std::ranges::move(ReadingCells(readings, metrics, level), std::back_inserter(row));
    table.Add(std::move(row));
  };
  for (const Gpu& gpu : gpus) {
    add({{ShowIndex(gpu)},
         {ShortModelName(gpu.identity.name)},
         {std::string(EnumName(gpu.health)), StyleOf(gpu.health)},
         {std::string(StateOf(gpu.allocation, drain))}},
        gpu.sample.readings, DeviceLevel::kGpu);
    if (!with_partitions) continue;
    for (const Partition& partition : gpu.sample.partitions) {
      add({{},
           {fmt::format(" {} {}", PartitionName(partition.uuid, partition.gpu_instance),
                        partition.profile)},
           {},
           {std::string(StateOf(partition.allocation, drain))}},
          partition.readings, DeviceLevel::kPartition);
    }
    for (int number = 0; const Tile& tile : gpu.sample.tiles) {
      add({{}, {fmt::format(" tile {}", number++)}, {}, {}}, tile.readings, DeviceLevel::kTile);
    }
  }
  return table.Render(terminal);
}

std::string Footnotes(const Node& node, const Terminal& terminal, bool with_temperature) {
  std::vector<std::string> asleep;
  std::vector<std::string> hidden;
  bool hotspot = false;
  for (const Gpu& gpu : node.gpus) {
    if (HasHiddenProcesses(node, gpu)) hidden.push_back(DisplayName(gpu));
    if (gpu.sample.suspended) asleep.push_back(DisplayName(gpu));
    hotspot = hotspot || HasOnlyHotspot(gpu.sample.readings);
  }
  std::string text;
  if (hotspot && with_temperature)
    text += terminal.Wrap("* This is the hotspot temperature, because the GPU has no edge sensor.",
                          TextStyle::kDim);
  if (!asleep.empty())
    text +=
        terminal.Wrap(Join(asleep, ", ") + ": asleep, and not woken to be read", TextStyle::kDim);
  if (!hidden.empty())
    text += terminal.Wrap(Join(hidden, ", ") + ": may have processes that are not shown",
                          TextStyle::kDim);
  return text;
}

std::string FindingNotes(const Node& node, const Terminal& terminal) {
  // GPUs with the same fault share one line.
  std::vector<std::pair<std::string, std::vector<const Gpu*>>> faults;
  for (const Gpu& gpu : node.gpus) {
    for (const HealthReason& reason : gpu.reasons) {
      auto fault = std::ranges::find(faults, reason.message, &decltype(faults)::value_type::first);
      if (fault == faults.end()) fault = faults.insert(fault, {reason.message, {}});
      fault->second.push_back(&gpu);
    }
  }
  std::string text;
  for (const HealthReason& finding : node.findings) {
    if (finding.severity != Health::kOk)
      text += terminal.Wrap("Node: " + finding.message, StyleOf(finding.severity));
  }
  for (const auto& [message, gpus] : faults) {
    std::vector<std::string> names;
    for (const Gpu* gpu : gpus) names.push_back(DisplayName(*gpu));
    text += terminal.Wrap(fmt::format("{}: {}", Join(names, ", "), message),
                          StyleOf(gpus.front()->health));
  }
  for (const DriverStatus& driver : BadDriversWithoutFinding(node)) {
    if (driver.message.empty()) continue;
    text += terminal.Wrap(fmt::format("{} driver: {}", EnumName(driver.vendor), driver.message),
                          TextStyle::kYellow);
  }
  if (!text.empty()) text += terminal.Wrap("Run `gpuward doctor` to see what to do.");
  return text;
}

/// Uses at most `max_lines` lines. If the processes do not fit, it keeps those with the most
/// memory.
std::string ProcessTable(const Node& node, const Terminal& terminal, std::size_t max_lines) {
  std::vector<ProcessOnGpu> all = SelectProcesses(node, {}).matching;
  if (all.empty()) return {};
  constexpr std::size_t kFrame = 2;  // A blank line and the headings.
  const std::size_t total = all.size();
  if (total + kFrame > max_lines) {
    std::ranges::sort(all, std::greater(), [](auto& p) { return p.process->memory_used_bytes; });
    all.resize(max_lines > kFrame + 1 ? max_lines - kFrame - 1 : 0);
    std::ranges::sort(all, {}, [](auto& p) { return std::pair(p.gpu, p.process); });
  }

  TextTable table({{"GPU", true},
                   {"PID", true},
                   {"USER", false, 2, 8},
                   {"UTIL", true, 3},
                   {"MEMORY", true, 1},
                   {"OWNER", false, 4, 12, true},
                   {"PROCESS", false, 0, 10}});
  for (const ProcessOnGpu& entry : all) {
    const Process& process = *entry.process;
    table.Add({{ShowDeviceOf(*entry.gpu, process)},
               {std::to_string(process.pid)},
               {process.user.empty() ? "-" : process.user},
               {process.utilization_ratio.transform(ShowRatio).value_or("-")},
               {process.memory_used_bytes.transform(ShowBytes).value_or("-")},
               {process.owners.empty() ? "-" : ShowOwner(process.owners.front())},
               {process.name.empty() ? "-" : process.name}});
  }
  std::string text = all.empty() ? "" : "\n" + table.Render(terminal);
  if (all.size() < total) {
    text += OmittedRowsNote(fmt::format("{} more processes", total - all.size()), terminal);
  }
  return text;
}

}  // namespace

std::string ShowDeviceOf(const Gpu& gpu, const Process& process) {
  const auto& partitions = gpu.sample.partitions;
  const auto on = std::ranges::find(partitions, process.partition_uuid, &Partition::uuid);
  return ShowIndex(gpu) +
         (on == partitions.end() ? "" : " " + PartitionName(on->uuid, on->gpu_instance));
}

bool HasOnlyHotspot(const Readings& readings) {
  return IsAbsent(readings[Metric::kTemperature], Missing::kNotSupported) &&
         readings[Metric::kHotspotTemperature];
}

TextStyle StyleOf(Health health) {
  if (health == Health::kOk) return TextStyle::kGreen;
  return health == Health::kWarning ? TextStyle::kYellow : TextStyle::kRed;
}

std::string ShowIndex(const Gpu& gpu) { return gpu.index ? std::to_string(*gpu.index) : "-"; }

std::string NodeHeading(const Node& node, const Terminal& terminal) {
  std::string title = node.name;
  for (const DriverStatus& driver : node.drivers) {
    title +=
        fmt::format("  {}{} {}", EnumName(driver.vendor), node.drivers.size() > 1 ? "" : " driver",
                    driver.state == DriverState::kOk ? driver.version : EnumName(driver.state));
  }
  if (node.source == SnapshotOrigin::kOnDemand) title += "  (on demand)";
  if (!node.simulation.empty()) title += "  SIMULATED: " + node.simulation;
  return terminal.Wrap(title, node.simulation.empty() ? TextStyle::kNone : TextStyle::kYellow);
}

std::string DrainNote(const Node& node, const Terminal& terminal) {
  const std::optional<DrainNotice> drain = DrainNoticeOf(node.drain, node.name);
  if (!drain) return {};
  return terminal.Wrap("Node: " + drain->message, TextStyle::kYellow) +
         terminal.Wrap("  " + drain->action, TextStyle::kDim);
}

std::string RenderGpuList(const Node& node, const Terminal& terminal,
                          std::span<const Metric> metrics) {
  const std::string heading = NodeHeading(node, terminal);
  const std::string notes = Footnotes(node, terminal, metrics.empty()) +
                            FindingNotes(node, terminal) + DrainNote(node, terminal);
  if (node.gpus.empty()) return heading + terminal.Wrap("No GPU to show.") + notes;

  const std::size_t max_lines = terminal.rows - 1;  // The prompt takes a line.
  const bool partitioned = std::ranges::any_of(node.gpus, HasPartitionsOrTiles);
  std::string text =
      heading + GpuTable(node.gpus, node.drain, terminal, metrics, partitioned) + notes;
  if (CountLines(text) >= max_lines && partitioned) {
    text = heading + GpuTable(node.gpus, node.drain, terminal, metrics, false) + notes +
           OmittedRowsNote(
               std::ranges::all_of(node.gpus, [](auto& gpu) { return gpu.sample.tiles.empty(); })
                   ? "Partitions"
                   : "Tiles and partitions",
               terminal);
  }
  const std::string processes =
      ProcessTable(node, terminal, max_lines - std::min(max_lines, CountLines(text)));
  if (CountLines(text + processes) <= max_lines) return text + processes;

  // Even the GPUs alone do not fit, so the healthiest ones are left out.
  constexpr std::size_t kFrame = 2;  // The headings, and the note on omitted rows.
  std::vector<Gpu> shown = node.gpus;
  const std::size_t max_rows =
      std::max(max_lines, CountLines(heading) + kFrame + 1) - CountLines(heading) - kFrame;
  while (shown.size() > max_rows) {
    const auto healthiest =
        std::ranges::min_element(shown.rbegin(), shown.rend(), {}, &Gpu::health);
    shown.erase(std::prev(healthiest.base()));
  }
  const std::size_t hidden = node.gpus.size() - shown.size();
  return heading + GpuTable(shown, node.drain, terminal, metrics, false) +
         OmittedRowsNote(hidden > 0 ? fmt::format("{} more GPUs", hidden) : "More", terminal);
}

}  // namespace gpuward::cli
