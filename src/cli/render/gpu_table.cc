#include "cli/render/gpu_table.h"

#include <algorithm>

#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "cli/render/table.h"
#include "cli/render/units.h"
#include "model/allocation.h"

namespace gpuward::cli {
namespace {

std::size_t Lines(std::string_view text) { return std::ranges::count(text, '\n'); }

bool HasParts(const Gpu& gpu) {
  return !gpu.sample.partitions.empty() || !gpu.sample.tiles.empty();
}

Cell TemperatureCell(const Readings& readings) {
  const bool hot =
      readings.IsSet(Metric::kThrottleThermal) || readings.IsSet(Metric::kThrottleHardwareThermal);
  return {HasOnlyHotspot(readings) ? Show(readings, Metric::kHotspotTemperature) + "*"
                                   : Show(readings, Metric::kTemperature),
          hot ? Tint::kRed : Tint::kNone};
}

/// A cell is blank if that part of a GPU has no such value of its own.
std::vector<Cell> ReadingCells(const Readings& readings, std::span<const Metric> metrics,
                               Level level) {
  std::vector<Cell> cells;
  const auto add = [&](Metric metric, Cell cell) {
    cells.push_back(InfoOf(metric).AppliesTo(level) ? std::move(cell) : Cell());
  };
  for (const Metric metric : metrics) add(metric, {Show(readings, metric)});
  if (!metrics.empty()) return cells;
  const Metric fan = readings[Metric::kFanSpeed] ? Metric::kFanSpeed : Metric::kFanRpm;
  add(Metric::kUtilization, {Show(readings, Metric::kUtilization)});
  add(Metric::kSmActive, {Show(readings, Metric::kSmActive)});
  add(Metric::kMemoryUsed, {ShowShare(readings, Metric::kMemoryUsed, Metric::kMemoryTotal)});
  add(Metric::kTemperature, TemperatureCell(readings));
  add(Metric::kPower, {ShowShare(readings, Metric::kPower, Metric::kPowerLimit)});
  add(Metric::kCoreClock, {Show(readings, Metric::kCoreClock)});
  add(fan, {Show(readings, fan)});
  return cells;
}

std::string LeftOut(std::string_view what, const Terminal& terminal) {
  return terminal.Paint(Shortened(fmt::format("{}: gpuward list --all", what), terminal.columns),
                        Tint::kDim) +
         '\n';
}

std::string GpuTable(std::span<const Gpu> gpus, const Terminal& terminal,
                     std::span<const Metric> metrics, bool with_partitions) {
  std::vector<Column> columns{
      {"GPU", true}, {"NAME", false, 2, 16}, {"HEALTH"}, {"STATE", false, 6}};
  for (const Metric metric : metrics) columns.push_back({std::string(InfoOf(metric).key), true});
  if (metrics.empty()) {
    // For a MIG instance it is the only measure of load.
    const int sm_expendable = with_partitions ? 5 : 7;
    columns.insert(columns.end(), {{"UTIL", true},
                                   {"SM", true, sm_expendable, 0, true},
                                   {"MEMORY", true, 1},
                                   {"TEMP", true, 3},
                                   {"POWER", true, 4},
                                   {"CLOCK", true, 8},
                                   {"FAN", true, 9, 0, true}});
  }
  Table table(columns);
  const auto add = [&](std::vector<Cell> row, const Readings& readings, Level level) {
    std::ranges::move(ReadingCells(readings, metrics, level), std::back_inserter(row));
    table.Add(std::move(row));
  };
  for (const Gpu& gpu : gpus) {
    add({{ShowIndex(gpu)},
         {ShortName(gpu.identity.name)},
         {std::string(Word(gpu.health)), TintOf(gpu.health)},
         {std::string(Word(gpu.allocation))}},
        gpu.sample.readings, Level::kGpu);
    if (!with_partitions) continue;
    for (const Partition& partition : gpu.sample.partitions) {
      add({{},
           {fmt::format(" {} {}", ShortName(partition.uuid, partition.gpu_instance),
                        partition.profile)},
           {},
           {std::string(Word(partition.allocation))}},
          partition.readings, Level::kPartition);
    }
    for (int number = 0; const Tile& tile : gpu.sample.tiles) {
      add({{}, {fmt::format(" tile {}", number++)}, {}, {}}, tile.readings, Level::kTile);
    }
  }
  return table.Render(terminal);
}

/// Whether the list lacks processes that the GPU has, or seems to have.
bool HasHiddenProcesses(const Node& node, const Gpu& gpu) {
  const Sample& sample = gpu.sample;
  const auto lacks = [&](const Readings& readings, std::ptrdiff_t listed) {
    const Reading& running = readings[Metric::kRunningProcesses];
    if (!running) return listed == 0 && InUse(readings);
    return node.processes_shown != Visibility::kAll && *running > static_cast<double>(listed);
  };
  if (sample.partitions.empty())
    return IsUp(gpu) && lacks(sample.readings, std::ssize(sample.processes));
  return IsUp(gpu) && std::ranges::any_of(sample.partitions, [&](const Partition& partition) {
           return lacks(partition.readings, std::ranges::count(sample.processes, partition.uuid,
                                                               &Process::partition_uuid));
         });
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
    text += terminal.Wrap("* The hottest spot: there is no edge sensor.", Tint::kDim);
  if (!asleep.empty())
    text += terminal.Wrap(Join(asleep, ", ") + ": asleep, and not woken to be read", Tint::kDim);
  if (!hidden.empty())
    text +=
        terminal.Wrap(Join(hidden, ", ") + ": may have processes that are not shown", Tint::kDim);
  return text;
}

std::string Notes(const Node& node, const Terminal& terminal) {
  // GPUs that share a fault share its line.
  std::vector<std::pair<std::string, std::vector<const Gpu*>>> faults;
  for (const Gpu& gpu : node.gpus) {
    for (const HealthReason& reason : gpu.reasons) {
      auto fault = std::ranges::find(faults, reason.message, &decltype(faults)::value_type::first);
      if (fault == faults.end()) fault = faults.insert(fault, {reason.message, {}});
      fault->second.push_back(&gpu);
    }
  }
  std::string text;
  for (const auto& [message, gpus] : faults) {
    std::vector<std::string> names;
    for (const Gpu* gpu : gpus) names.push_back(DisplayName(*gpu));
    text += terminal.Wrap(fmt::format("{}: {}", Join(names, ", "), message),
                          TintOf(gpus.front()->health));
  }
  for (const DriverStatus& driver : node.drivers) {
    if (driver.message.empty()) continue;
    text += terminal.Wrap(fmt::format("{} driver: {}", Word(driver.vendor), driver.message),
                          Tint::kYellow);
  }
  if (!text.empty()) text += terminal.Wrap("Run `gpuward doctor` for what to do.");
  return text;
}

struct PlacedProcess {
  const Gpu* gpu;
  const Process* process;
};

std::string PlaceOf(const PlacedProcess& placed) {
  const auto& partitions = placed.gpu->sample.partitions;
  const auto on = std::ranges::find(partitions, placed.process->partition_uuid, &Partition::uuid);
  return ShowIndex(*placed.gpu) +
         (on == partitions.end() ? "" : " " + ShortName(on->uuid, on->gpu_instance));
}

/// In at most `room` lines, keeping those that hold the most memory.
std::string ProcessTable(const Node& node, const Terminal& terminal, std::size_t room) {
  std::vector<PlacedProcess> all;
  for (const Gpu& gpu : node.gpus) {
    for (const Process& process : gpu.sample.processes) all.push_back({&gpu, &process});
  }
  if (all.empty()) return {};
  constexpr std::size_t kFrame = 2;  // A blank line and the headings.
  const std::size_t total = all.size();
  if (total + kFrame > room) {
    std::ranges::sort(all, std::greater(), [](auto& p) { return p.process->memory_used_bytes; });
    all.resize(room > kFrame + 1 ? room - kFrame - 1 : 0);
    std::ranges::sort(all, {}, [](auto& p) { return std::pair(p.gpu, p.process); });
  }

  Table table({{"GPU", true},
               {"PID", true},
               {"USER", false, 2, 8},
               {"UTIL", true, 3},
               {"MEMORY", true, 1},
               {"OWNER", false, 4, 12, true},
               {"PROCESS", false, 0, 10}});
  for (const PlacedProcess& placed : all) {
    const Process& process = *placed.process;
    table.Add({{PlaceOf(placed)},
               {std::to_string(process.pid)},
               {process.user.empty() ? "-" : process.user},
               {process.utilization_ratio.transform(ShowRatio).value_or("-")},
               {process.memory_used_bytes.transform(ShowBytes).value_or("-")},
               {process.owners.empty() ? "-" : ShowOwner(process.owners.front())},
               {process.name.empty() ? "-" : process.name}});
  }
  std::string text = all.empty() ? "" : "\n" + table.Render(terminal);
  if (all.size() < total) {
    text += LeftOut(fmt::format("{} more processes", total - all.size()), terminal);
  }
  return text;
}

}  // namespace

std::string ShowOwner(const Owner& owner) {
  constexpr std::size_t kShortId = 12;
  if (!owner.pod_name.empty()) return fmt::format("pod {}/{}", owner.pod_namespace, owner.pod_name);
  return fmt::format("{} {}", Word(owner.kind),
                     owner.IsJob() ? owner.id : owner.id.substr(0, kShortId));
}

bool HasOnlyHotspot(const Readings& readings) {
  return IsAbsent(readings[Metric::kTemperature], Missing::kNotSupported) &&
         readings[Metric::kHotspotTemperature];
}

Tint TintOf(Health health) {
  if (health == Health::kOk) return Tint::kGreen;
  return health == Health::kWarning ? Tint::kYellow : Tint::kRed;
}

std::string ShortName(std::string_view name) {
  if (name.starts_with("NVIDIA ")) name.remove_prefix(7);
  if (const std::size_t open = name.rfind('[');
      name.ends_with(']') && open != std::string_view::npos) {
    name = name.substr(open + 1, name.size() - open - 2);
  }
  if (constexpr std::string_view kIntels = "Data Center GPU "; name.starts_with(kIntels))
    name.remove_prefix(kIntels.size());
  return name.empty() ? "-" : std::string(name);
}

std::string ShortName(std::string_view partition_uuid, int gpu_instance) {
  return fmt::format("{} {}", partition_uuid.starts_with("MIG-") ? "MIG" : "XCP", gpu_instance);
}

std::string ShowIndex(const Gpu& gpu) { return gpu.index ? std::to_string(*gpu.index) : "-"; }

std::string Heading(const Node& node, const Terminal& terminal) {
  std::string title = node.name;
  for (const DriverStatus& driver : node.drivers) {
    title += fmt::format("  {}{} {}", Word(driver.vendor), node.drivers.size() > 1 ? "" : " driver",
                         driver.state == DriverState::kOk ? driver.version : Word(driver.state));
  }
  if (node.source == Source::kOnDemand) title += "  (on demand)";
  if (!node.simulation.empty()) title += "  SIMULATED: " + node.simulation;
  return terminal.Wrap(title, node.simulation.empty() ? Tint::kNone : Tint::kYellow);
}

std::string Screen(const Node& node, const Terminal& terminal, std::span<const Metric> metrics) {
  const std::string heading = Heading(node, terminal);
  const std::string notes = Footnotes(node, terminal, metrics.empty()) + Notes(node, terminal);
  if (node.gpus.empty()) return heading + terminal.Wrap("No GPU to show.") + notes;

  const std::size_t room = terminal.rows - 1;  // The prompt takes a line.
  const bool partitioned = std::ranges::any_of(node.gpus, HasParts);
  std::string text = heading + GpuTable(node.gpus, terminal, metrics, partitioned) + notes;
  if (Lines(text) >= room && partitioned) {
    text =
        heading + GpuTable(node.gpus, terminal, metrics, false) + notes +
        LeftOut(std::ranges::all_of(node.gpus, [](auto& gpu) { return gpu.sample.tiles.empty(); })
                    ? "Partitions"
                    : "Tiles and partitions",
                terminal);
  }
  const std::string processes = ProcessTable(node, terminal, room - std::min(room, Lines(text)));
  if (Lines(text + processes) <= room) return text + processes;

  // Not even the GPUs fit. The sick ones matter most.
  constexpr std::size_t kFrame = 2;  // The headings, and the line on what is left out.
  std::vector<Gpu> shown = node.gpus;
  const std::size_t most = std::max(room, Lines(heading) + kFrame + 1) - Lines(heading) - kFrame;
  while (shown.size() > most) {
    const auto least_sick =
        std::ranges::min_element(shown.rbegin(), shown.rend(), {}, &Gpu::health);
    shown.erase(std::prev(least_sick.base()));
  }
  const std::size_t hidden = node.gpus.size() - shown.size();
  return heading + GpuTable(shown, terminal, metrics, false) +
         LeftOut(hidden > 0 ? fmt::format("{} more GPUs", hidden) : "More", terminal);
}

}  // namespace gpuward::cli
