#include "compat/smi/fields.h"

#include <algorithm>

#include <fmt/core.h>

namespace gpuward::compat::smi {
namespace {

using enum Metric;

template <Metric kMetric, int kScale = 1>
Text Whole(const Subject& s) {
  return Number(s.gpu, kMetric, kScale);
}
template <Metric kMetric>
Text Watts(const Subject& s) {
  return Number(s.gpu, kMetric, 1, 2);
}
template <Metric kMetric>
Text Clock(const Subject& s) {
  return Number(s.gpu, kMetric, kMegahertz);
}
template <Metric kMetric>
Text Memory(const Subject& s) {
  return Mebibytes(s.gpu, kMetric);
}
template <Metric kMetric>
Text Enabled(const Subject& s) {
  return Choice(s.gpu, kMetric, "Enabled", "Disabled");
}
template <Metric kMetric>
Text Active(const Subject& s) {
  return Choice(s.gpu, kMetric, "Active", "Not Active");
}
template <Metric kMetric>
Text Yes(const Subject& s) {
  return Choice(s.gpu, kMetric, "Yes", "No");
}
template <unsigned nvml::PciInfo::* kMember, int kDigits>
Text Pci(const Subject& s) {
  const auto pci = PciOf(s.gpu);
  return pci ? fmt::format("0x{:0{}X}", (*pci).*kMember, kDigits) : Text();
}

Text Timestamp(const Subject& s) { return s.timestamp; }
Text Name(const Subject& s) { return Words(NameOf(s.gpu).data()); }
Text Serial(const Subject& s) { return Words(gpuward_text(&s.gpu, "serial")); }
Text Uuid(const Subject& s) { return Words(s.gpu.uuid); }
Text Bus(const Subject& s) { return BusId(s.gpu); }
Text Driver(const Subject& s) { return Words(gpuward_text(&s.gpu, "driver_version")); }

Text ComputeMode(const Subject& s) {
  const std::string_view mode = s.gpu.compute_mode;
  if (mode == "default") return "Default";
  if (mode == "exclusive_process") return "Exclusive_Process";
  if (mode == "exclusive_thread") return "Exclusive_Thread";
  return mode == "prohibited" ? "Prohibited" : Text();
}

Text ClockEvents(const Subject& s) {
  const gpuward_reading mask = ClockEventsOf(s.gpu);
  if (mask.status != GPUWARD_OK) return std::nullopt;
  return fmt::format("0x{:016X}", static_cast<unsigned>(mask.value));
}

Text RecoveryAction(const Subject& s) {
  constexpr std::array kActions{"None", "Reset", "Reboot", "Drain P2P", "Drain and Reset"};
  const double code = ValueOf(s.gpu, kRecoveryAction).value;
  return code >= 0 && code < kActions.size() ? kActions[static_cast<std::size_t>(code)] : Text();
}

/// Before Ampere, NVML's one figure for power is the instantaneous one.
Text AveragePower(const Subject& s) {
  const std::string_view capability = gpuward_text(&s.gpu, "compute_capability");
  const bool old = capability.find('.') == 1 && capability <= "8.0";
  return old ? std::nullopt : Watts<kPower>(s);
}

using S = const Subject&;
using nvml::PciInfo;

// clang-format off
constexpr auto kGpuFields = std::to_array<Field>({
    {"timestamp", "", Timestamp},
    {"driver_version", "", Driver},
    {"kmd_version", "", Driver},
    {"count", "", [](S s) -> Text { return std::to_string(s.gpu_count); }},
    {"index", "", [](S s) -> Text { return std::to_string(s.entry.index); }},
    {"name", "", Name, "gpu_name"},
    {"serial", "", Serial, "gpu_serial"},
    {"uuid", "", Uuid, "gpu_uuid"},
    {"pci.bus_id", "", Bus, "gpu_bus_id"},
    {"pci.domain", "", Pci<&PciInfo::domain, 4>},
    {"pci.bus", "", Pci<&PciInfo::bus, 2>},
    {"pci.device", "", Pci<&PciInfo::device, 2>},
    {"pci.device_id", "", Pci<&PciInfo::pci_device_id, 8>},
    {"pcie.link.gen.current", "", Whole<kPcieGeneration>},
    {"pcie.link.gen.gpucurrent", "", Whole<kPcieGeneration>},
    {"pcie.link.gen.max", "", Whole<kPcieMaxGeneration>},
    {"pcie.link.width.current", "", Whole<kPcieLanes>},
    {"pcie.link.width.max", "", Whole<kPcieMaxLanes>},
    {"display_active", "", Enabled<kDisplayActive>},
    {"persistence_mode", "", Enabled<kPersistenceEnabled>},
    {"vbios_version", "", [](S s) { return Words(gpuward_text(&s.gpu, "vbios_version")); }},
    {"gpu_recovery_action", "", RecoveryAction},
    {"fan.speed", "%", Whole<kFanSpeed, 100>},
    {"pstate", "", [](S s) { return PerformanceState(s.gpu); }},
    {"clocks_event_reasons.active", "", ClockEvents},
    {"clocks_event_reasons.gpu_idle", "", Active<kThrottleIdle>},
    {"clocks_event_reasons.applications_clocks_setting", "", Active<kThrottleClockSetting>},
    {"clocks_event_reasons.sw_power_cap", "", Active<kThrottlePowerCap>},
    {"clocks_event_reasons.hw_slowdown", "", Active<kThrottleHardwareSlowdown>},
    {"clocks_event_reasons.hw_thermal_slowdown", "", Active<kThrottleHardwareThermal>},
    {"clocks_event_reasons.hw_power_brake_slowdown", "", Active<kThrottlePowerBrake>},
    {"clocks_event_reasons.sw_thermal_slowdown", "", Active<kThrottleThermal>},
    {"clocks_event_reasons.sync_boost", "", Active<kThrottleSyncBoost>},
    {"clocks_event_reasons_counters.sw_power_cap", "us", Whole<kThrottledPower, 1'000'000>},
    {"clocks_event_reasons_counters.sync_boost", "us", Whole<kThrottledSyncBoost, 1'000'000>},
    {"memory.total", "MiB", Memory<kMemoryTotal>},
    {"memory.reserved", "MiB", Memory<kMemoryReserved>},
    {"memory.used", "MiB", Memory<kMemoryUsed>},
    {"memory.free", "MiB", Memory<kMemoryFree>},
    {"compute_mode", "", ComputeMode},
    {"compute_cap", "", [](S s) { return Words(gpuward_text(&s.gpu, "compute_capability")); }},
    {"utilization.gpu", "%", Whole<kUtilization, 100>},
    {"utilization.memory", "%", Whole<kMemoryBusy, 100>},
    {"utilization.encoder", "%", Whole<kEncoderUtilization, 100>},
    {"utilization.decoder", "%", Whole<kDecoderUtilization, 100>},
    {"ecc.mode.current", "", Enabled<kEccEnabled>},
    {"ecc.errors.corrected.volatile.total", "", Whole<kEccCorrectedVolatile>},
    {"ecc.errors.corrected.aggregate.total", "", Whole<kEccCorrectedAggregate>},
    {"ecc.errors.uncorrected.volatile.total", "", Whole<kEccUncorrectedVolatile>},
    {"ecc.errors.uncorrected.aggregate.total", "", Whole<kEccUncorrectedAggregate>},
    {"retired_pages.single_bit_ecc.count", "", Whole<kRetiredCorrectedPages>, "retired_pages.sbe"},
    {"retired_pages.double_bit.count", "", Whole<kRetiredUncorrectedPages>, "retired_pages.dbe"},
    {"retired_pages.pending", "", Yes<kPageRetirementPending>},
    {"remapped_rows.correctable", "", Whole<kRemappedCorrectedRows>, "remapped_rows.sbe"},
    {"remapped_rows.uncorrectable", "", Whole<kRemappedUncorrectedRows>, "remapped_rows.dbe"},
    {"remapped_rows.pending", "", Yes<kRowRemapPending>},
    {"remapped_rows.failure", "", Yes<kRowRemapFailed>},
    {"temperature.gpu", "", Whole<kTemperature>},
    {"temperature.memory", "", [](S s) -> Text { return Whole<kMemoryTemperature>(s).value_or("N/A"); }},
    {"power.draw", "W", Watts<kPower>},
    {"power.draw.average", "W", AveragePower, "gpu.power.draw.average"},
    {"power.draw.instant", "W", Watts<kInstantPower>, "gpu.power.draw.instant"},
    {"power.limit", "W", Watts<kConfiguredPowerLimit>, "gpu.power.requested_limit"},
    {"enforced.power.limit", "W", Watts<kPowerLimit>, "gpu.power.current_limit"},
    {"power.default_limit", "W", Watts<kDefaultPowerLimit>, "gpu.power.default_limit"},
    {"power.min_limit", "W", Watts<kMinPowerLimit>, "gpu.power.min_limit"},
    {"power.max_limit", "W", Watts<kMaxPowerLimit>, "gpu.power.max_limit"},
    {"clocks.current.graphics", "MHz", Clock<kCoreClock>, "clocks.gr"},
    {"clocks.current.sm", "MHz", Clock<kCoreClock>, "clocks.sm"},
    {"clocks.current.memory", "MHz", Clock<kMemoryClock>, "clocks.mem"},
    {"clocks.current.video", "MHz", Clock<kVideoClock>, "clocks.video"},
    {"clocks.max.graphics", "MHz", Clock<kMaxCoreClock>, "clocks.max.gr"},
    {"clocks.max.sm", "MHz", Clock<kMaxCoreClock>},
    {"clocks.max.memory", "MHz", Clock<kMaxMemoryClock>, "clocks.max.mem"},
    {"mig.mode.current", "", Enabled<kPartitioningEnabled>},

    // Scripts ask for these beside the others, and cope with [N/A], which many GPUs give anyway.
    {"pci.sub_device_id"}, {"pcie.link.gen.gpumax"}, {"pcie.link.gen.hostmax"},
    {"display_mode"}, {"display_attached"}, {"addressing_mode"},
    {"accounting.mode"}, {"accounting.buffer_size"},
    {"driver_model.current"}, {"driver_model.pending"},
    {"inforom.img", "", nullptr, "inforom.image"}, {"inforom.oem"}, {"inforom.ecc"},
    {"inforom.pwr", "", nullptr, "inforom.power"}, {"gom.current"}, {"gom.pending"},
    {"clocks_event_reasons.supported"},
    {"utilization.jpeg", "%"}, {"utilization.ofa", "%"},
    {"encoder.stats.sessionCount"}, {"encoder.stats.averageFps"}, {"encoder.stats.averageLatency"},
    {"ecc.mode.pending"}, {"mig.mode.pending"}, {"gsp.mode.current"}, {"gsp.mode.default"},
    {"ecc.errors.corrected.volatile.dram"}, {"ecc.errors.corrected.volatile.sram"},
    {"ecc.errors.corrected.aggregate.dram"}, {"ecc.errors.corrected.aggregate.sram"},
    {"ecc.errors.uncorrected.volatile.dram"}, {"ecc.errors.uncorrected.volatile.sram"},
    {"ecc.errors.uncorrected.aggregate.dram"}, {"ecc.errors.uncorrected.aggregate.sram"},
    {"ecc.errors.corrected.volatile.device_memory"}, {"ecc.errors.corrected.aggregate.device_memory"},
    {"ecc.errors.uncorrected.volatile.device_memory"}, {"ecc.errors.uncorrected.aggregate.device_memory"},
    {"temperature.gpu.tlimit"}, {"power.management"},
    {"clocks.applications.graphics", "MHz", nullptr, "clocks.applications.gr"},
    {"clocks.applications.memory", "MHz", nullptr, "clocks.applications.mem"},
    {"clocks.default_applications.graphics", "MHz", nullptr, "clocks.default_applications.gr"},
    {"clocks.default_applications.memory", "MHz", nullptr, "clocks.default_applications.mem"},
    {"fabric.state"}, {"fabric.status"},
});

constexpr auto kProcessFields = std::to_array<Field>({
    {"timestamp", "", Timestamp},
    {"gpu_name", "", Name},
    {"gpu_bus_id", "", Bus},
    {"gpu_serial", "", Serial},
    {"gpu_uuid", "", Uuid},
    {"pid", "", [](S s) { return s.process ? std::to_string(s.process->pid) : Text(); }},
    {"process_name", "", [](S s) { return s.process ? CommandOf(*s.process) : Text(); }, "name"},
    {"used_gpu_memory", "MiB", [](S s) { return s.process ? Mebibytes(s.process->memory_used_bytes) : Text(); }, "used_memory"},
});
// clang-format on

std::span<const Field> FieldsOf(bool processes) {
  return processes ? std::span<const Field>(kProcessFields) : kGpuFields;
}

const Field* Find(std::span<const Field> fields, std::string name) {
  constexpr std::string_view kOlder = "clocks_throttle_";
  if (name.starts_with(kOlder)) name.replace(0, kOlder.size(), "clocks_event_");
  const auto found = std::ranges::find_if(fields, [&](const Field& field) {
    return !name.empty() && (name == field.name || name == field.alias);
  });
  return found == fields.end() ? nullptr : &*found;
}

}  // namespace

std::expected<Query, std::string> Query::For(const Options& options) {
  Query query;
  query.of_processes_ = options.mode == Mode::kQueryApps;
  query.units_ = options.units;
  for (const std::string& name : options.fields) {
    if (query.fields_.emplace_back(Find(FieldsOf(query.of_processes_), name)) != nullptr) continue;
    return std::unexpected(fmt::format(
        "Field \"{}\" is not a valid field to query.\n"
        "  --help-query-{} lists this front's, and `gpuward list --json` gives all that is known",
        name, query.of_processes_ ? "compute-apps" : "gpu"));
  }
  return query;
}

std::string Query::Header() const {
  std::string line;
  for (const Field* field : fields_) {
    line.append(line.empty() ? "" : ", ").append(field->name);
    if (!field->unit.empty()) line += fmt::format(" [{}]", field->unit);
  }
  return line + '\n';
}

std::string Query::Row(const Subject& subject, const char* absent) const {
  std::string line;
  for (const Field* field : fields_) {
    Text value = field->value ? field->value(subject) : std::nullopt;
    // Nothing is quoted in this CSV, so a name must not hold its separator.
    if (value) std::ranges::replace(*value, ',', ';');
    line.append(line.empty() ? "" : ", ").append(value.value_or(absent));
    if (value && units_ && !field->unit.empty()) line.append(" ").append(field->unit);
  }
  return line + '\n';
}

std::string Query::Rows(const Roll& roll, std::span<const Entry> shown) const {
  const bool timed = std::ranges::count(fields_, "timestamp", &Field::name) > 0;
  const std::string timestamp = timed ? Now("%Y/%m/%d %T", true) : "";
  std::string rows;
  for (const Entry& entry : shown) {
    Subject subject{entry, *entry.device, nullptr, roll.Entries().size(), timestamp};
    if (!of_processes_) {
      rows += Row(subject);
      continue;
    }
    for (const gpuward_process* process : ProcessesOn(entry.device)) {
      subject.process = process;
      if (process->contexts != GPUWARD_GRAPHICS && process->device->reachable != 0)
        rows += Row(subject);
    }
    // To a script that does not look at the exit status, no row would mean a free GPU.
    subject.process = nullptr;
    if (const gpuward_status status = ProcessListStatus(*entry.device); status != GPUWARD_OK)
      rows += Row(subject, status == GPUWARD_NOT_PERMITTED ? "[Insufficient Permissions]"
                                                           : "[Unknown Error]");
  }
  return rows;
}

std::string FieldList(bool of_processes) {
  std::string list = "The fields that gpuward's front has values for:\n\n";
  for (const Field& field : FieldsOf(of_processes)) {
    if (!field.value) continue;
    list += field.alias.empty() ? fmt::format("\"{}\"\n\n", field.name)
                                : fmt::format("\"{}\" or \"{}\"\n\n", field.name, field.alias);
  }
  return list;
}

}  // namespace gpuward::compat::smi
