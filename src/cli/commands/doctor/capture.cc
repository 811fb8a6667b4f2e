#include "cli/commands/doctor/capture.h"

#include <algorithm>
#include <bit>

#include "base/formats/json_writer.h"
#include "base/system/process.h"
#include "base/text/strings.h"
#include "model/catalogue/catalogue.h"
#include "model/event.h"
#include "model/topology.h"

namespace gpuward::cli {
namespace {

class LineWriter {
 public:
  template <typename... Values>
  void Add(fmt::format_string<Values...> format, Values&&... values) {
    text_ += fmt::format(format, std::forward<Values>(values)...) + "\n";
  }
  std::string Finish() && { return std::move(text_); }

 private:
  std::string text_;
};

/// A JSON string is also a valid YAML string.
std::string YamlString(std::string_view text) {
  JsonWriter json;
  json.Value(text);
  return std::string(Trim(std::move(json).Finish()));
}

std::string Number(double value) {
  std::string text;
  AppendNumber(text, value);
  return text;
}

DriverInterface DriverOf(const Gpu& gpu) {
  // The default is the first of the vendor's interfaces.
  return DrmInterfaceNamed(AttributeOf(gpu, "kernel_driver"))
      .value_or(*std::ranges::find(kAllValues<DriverInterface>, gpu.vendor,
                                   [](DriverInterface interface) { return VendorOf(interface); }));
}

/// Removes the vendor's name, which the probe adds again when the scenario is replayed.
std::string_view NameWithoutVendor(const Gpu& gpu) {
  const std::string_view name = gpu.identity.name;
  const bool added = name.starts_with("AMD ") || name.starts_with("Intel ");
  return added ? name.substr(name.find(' ') + 1) : name;
}

std::string_view FaultOf(const Gpu& gpu) {
  constexpr auto kFaults = std::to_array<std::pair<std::string_view, std::string_view>>(
      {{kNotInDriverCode, "failed-start"},
       {"no_answer", "hang"},
       {"off_the_bus", "lost"},
       {"vanished", "lost"},
       {"probe_crash", "crash"},
       {"driver_error", "error"},
       {"sensors_failing", "error"},
       {"not_permitted", "denied"},
       {"wedged", "needs-reset"}});
  for (const auto& [code, fault] : kFaults) {
    if (HasReason(gpu, code)) return fault;
  }
  return {};
}

void AddDrivers(LineWriter& lines, const Node& node) {
  for (const DriverStatus& driver : node.drivers) {
    lines.Add("# {}: {} {}", EnumName(driver.vendor), EnumName(driver.state),
              YamlString(driver.version));
    if (!TraitsOf(driver.vendor).uses_nvml) continue;
    if (!driver.version.empty()) lines.Add("driver_version: {}", YamlString(driver.version));
    if (driver.state == DriverState::kAbsent) lines.Add("driver: absent");
    if (driver.state == DriverState::kNotLoaded) lines.Add("driver: not-loaded");
    if (driver.state == DriverState::kMismatch) lines.Add("driver: mismatch");
    if (driver.state == DriverState::kUnresponsive) lines.Add("driver: hang");
  }
}

void AddHardware(LineWriter& lines, const Gpu& gpu) {
  const Identity& identity = gpu.identity;
  const DriverInterface driver = DriverOf(gpu);
  lines.Add("  - kernel_driver: {}",
            driver == DriverInterface::kNvml ? "nvidia" : EnumName(driver));
  lines.Add("    name: {}", YamlString(NameWithoutVendor(gpu)));
  if (identity.pci_address.ends_with(".0"))
    lines.Add("    pci_address: {}", YamlString(identity.pci_address));
  if (!identity.pci_id.empty()) lines.Add("    pci_id: {}", YamlString(identity.pci_id));
  if (identity.minor) lines.Add("    minor: {}", *identity.minor);
  if (const auto capability = AttributeOf(gpu, "compute_capability"); !capability.empty())
    lines.Add("    compute_capability: {}", YamlString(capability));
  if (gpu.sample.readings[Metric::kFanSpeed]) lines.Add("    fans: 1");
  if (driver == DriverInterface::kXe && gpu.sample.tiles.size() > 1) lines.Add("    tiles: 2");
}

void AddTopology(LineWriter& lines, const Gpu& gpu, std::span<const Gpu> all) {
  constexpr int kLastNumaNode = 15;
  const GpuTopology& topology = gpu.sample.topology;
  if (topology.numa_node)
    lines.Add("    numa_node: {}", std::min(*topology.numa_node, kLastNumaNode));
  const auto first_on_switch = std::ranges::find_if(all, [&](const Gpu& other) {
    return &other == &gpu || ConnectionBetween(gpu, other).pcie == PcieDistance::kSwitch;
  });
  lines.Add("    pcie_switch: {}", first_on_switch - all.begin());
  if (topology.links.empty() || topology.links.front().to_switch) return;
  const auto peer = std::ranges::find(all, topology.links.front().remote_pci_address,
                                      [](const Gpu& other) { return other.identity.pci_address; });
  if (peer != all.end()) lines.Add("    link_peer: {}", peer - all.begin());
}

void AddReadings(LineWriter& lines, const Gpu& gpu) {
  constexpr double kMaxScenarioValue = 1e18;
  bool through_level_zero = false;
  lines.Add("    readings:");
  lines.Add("      compute_mode: {}",
            gpu.sample.compute_mode.value_or(ComputeMode::kUnknown) == ComputeMode::kUnknown
                ? "not_supported"
                : EnumName(*gpu.sample.compute_mode));
  for (const MetricInfo& metric : Catalogue()) {
    const Reading& reading = gpu.sample.readings[metric.id];
    if (IsAbsent(reading, Missing::kNotSupported)) continue;
    const bool replays =
        reading ? (*reading >= 0 || metric.id == Metric::kTemperatureMargin) &&
                      *reading <= kMaxScenarioValue
                : reading.error() == Missing::kNotPermitted || reading.error() == Missing::kError;
    lines.Add("      {}{}: {}", replays ? "" : "# ", metric.key,
              reading ? Number(*reading) : std::string(EnumName(reading.error())));
    through_level_zero |= gpu.vendor == VendorOf(DriverInterface::kSysman) && reading &&
                          !metric.sysman.empty() && metric.SourceIn(DriverOf(gpu)).empty();
  }
  if (through_level_zero) lines.Add("      level_zero: 1.5");
  if (TraitsOf(gpu.vendor).partitioning == Partitioning::kComputePartitions &&
      !gpu.sample.partitions.empty())
    lines.Add("      partitions: {}", std::bit_ceil(gpu.sample.partitions.size()));
}

bool UsesMig(const Gpu& gpu) { return TraitsOf(gpu.vendor).partitioning == Partitioning::kMig; }

void AddMig(LineWriter& lines, const Gpu& gpu) {
  if (!UsesMig(gpu) || gpu.sample.partitions.empty()) return;
  lines.Add("    mig:");
  for (const Partition& partition : gpu.sample.partitions) {
    lines.Add("      - {{profile: {}, gpu_instance: {}}}", YamlString(partition.profile),
              partition.gpu_instance);
  }
}

void AddProcesses(LineWriter& lines, const Gpu& gpu) {
  constexpr std::size_t kMaxScenarioProcesses = 256;
  const std::span<const Process> processes = gpu.sample.processes;
  if (!processes.empty()) lines.Add("    processes:");
  for (const Process& process :
       processes.first(std::min(processes.size(), kMaxScenarioProcesses))) {
    std::vector<std::string> contexts;
    for (const ContextKind kind :
         {ContextKind::kCompute, ContextKind::kGraphics, ContextKind::kMps})
      if (process.Has(kind)) contexts.emplace_back(EnumName(kind));
    std::string fields = fmt::format(
        "name: masked, memory: {}",
        process.memory_used_bytes ? Number(*process.memory_used_bytes) : "not_available");
    if (!contexts.empty()) fields += fmt::format(", contexts: [{}]", Join(contexts, ", "));
    const std::vector<Partition>& partitions = gpu.sample.partitions;
    const auto location = std::ranges::find(partitions, process.partition_uuid, &Partition::uuid);
    if (location != partitions.end()) {
      fields += fmt::format(", {}: {}", UsesMig(gpu) ? "mig_slot" : "partition",
                            location - partitions.begin());
    }
    lines.Add("      - {{{}}}", fields);
  }
}

/// Writes only the findings' codes, because a message may name a process or a user.
void AddFaults(LineWriter& lines, const Gpu& gpu) {
  if (const std::string_view fault = FaultOf(gpu); !fault.empty())
    lines.Add("    fault: {}", fault);
  for (const HealthReason& reason : gpu.reasons)
    lines.Add("    # {}: {}", EnumName(reason.severity), reason.code);
  for (const XidCount& xid : gpu.xids)
    lines.Add("    # Xid {}: {} since boot. `gpuward sim xid` raises it.", xid.code, xid.count);
}

}  // namespace

std::string ScenarioOf(const Node& node) {
  LineWriter lines;
  lines.Add("# A {}node, captured by gpuward {}. Replay it with `gpuward --simulate ./FILE`.",
            node.simulation.empty() ? "" : "simulated ", Version());
  lines.Add("version: 1");
  AddDrivers(lines, node);
  lines.Add("gpus:{}", node.gpus.empty() ? " []" : "");
  for (const Gpu& gpu : node.gpus) {
    AddHardware(lines, gpu);
    AddTopology(lines, gpu, node.gpus);
    AddFaults(lines, gpu);
    // A faulty GPU keeps the simulator's default sensors, which it needs once the fault is cleared.
    if (FaultOf(gpu).empty()) AddReadings(lines, gpu);
    AddMig(lines, gpu);
    AddProcesses(lines, gpu);
  }
  return std::move(lines).Finish();
}

}  // namespace gpuward::cli
