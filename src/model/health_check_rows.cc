// The rows of the table in health_checks.h. Snapshots store each check's state at the position of
// its row, so add new rows only at the end of a list.

#include <algorithm>
#include <array>

#include "model/health_checks.h"
#include "model/peers.h"

namespace gpuward {
namespace {

using enum CheckState;
using enum HealthCheck::Kind;
using enum HealthSystem;
using Subject = const CheckSubject&;
using Requirement = CheckState (*)(Subject);

CheckState StateOf(const Reading& reading) {
  if (reading) return kMade;
  switch (reading.error()) {
    case Missing::kNotSupported:
      return kNotSupported;
    case Missing::kNotPermitted:
      return kNotPermitted;
    case Missing::kDisabled:
      return kDisabled;
    case Missing::kSuspended:
      return kAsleep;
    case Missing::kStale:
      return kNoReadings;
    case Missing::kError:
      break;
  }
  return kReadFailed;
}

// Each of the following functions is a requirement. It returns `kMade`, or else why it is not met.

/// Returns the state of the first requirement that is not met.
template <Requirement... kRequirements>
CheckState All(Subject subject) {
  for (const Requirement requirement : {kRequirements...}) {
    if (const CheckState state = requirement(subject); state != kMade) return state;
  }
  return kMade;
}

CheckState Awake(Subject subject) {
  if (!IsUp(*subject.gpu)) return kNoReadings;
  return subject.gpu->sample.suspended ? kAsleep : kMade;
}

/// The GPU must report at least one of the metrics, and no read of one may have failed.
template <Metric... kMetrics>
CheckState Reports(Subject subject) {
  if (const CheckState state = Awake(subject); state != kMade) return state;
  CheckState result = kNotSupported;
  for (const Metric metric : {kMetrics...}) {
    const CheckState state = StateOf(subject.gpu->sample.readings[metric]);
    if (state == kReadFailed) return state;
    if (state == kMade || result == kNotSupported) result = state;
  }
  return result;
}

/// An agent on demand lives for seconds. It sees no rates, and remembers nothing.
CheckState RunningAgent(Subject subject) {
  return subject.node.source == SnapshotOrigin::kAgent ? kMade : kNoRunningAgent;
}

CheckState KernelLog(Subject subject) {
  if (!subject.setup.reads_kernel_log) return kDisabled;
  return subject.node.agent.kernel_log_error.empty() ? RunningAgent(subject) : kNoKernelLog;
}

CheckState DrmDriver(Subject subject) {
  return TraitsOf(subject.gpu->vendor).uses_drm ? kMade : kNotSupported;
}

CheckState XidSource(Subject subject) {
  if (!TraitsOf(subject.gpu->vendor).reports_xids) return kNotSupported;
  return subject.gpu->sample.readings[Metric::kLastXid] ? RunningAgent(subject)
                                                        : KernelLog(subject);
}

/// A link that runs at its limit is sound. A slower link can be judged only under load.
CheckState PcieLinkAtLimit(Subject subject) {
  using enum Metric;
  const Readings& readings = subject.gpu->sample.readings;
  for (const auto [current, card, slot] :
       {std::array{kPcieLanes, kPcieMaxLanes, kPcieSlotLanes},
        std::array{kPcieGeneration, kPcieMaxGeneration, kPcieSlotGeneration}}) {
    if (!readings[current]) return StateOf(readings[current]);
    if (!readings[card]) return StateOf(readings[card]);
    if (*readings[current] >= *readings[card]) continue;
    // A link that is faster than its slot is in a virtual machine, whose slots are invented.
    if (!readings[slot] || *readings[current] > *readings[slot]) return kSlotHidden;
    if (*readings[current] < *readings[slot]) return kIdle;
  }
  return kMade;
}

CheckState LinksUp(Subject subject) {
  const Gpu& gpu = *subject.gpu;
  if (TraitsOf(gpu.vendor).partitioning == Partitioning::kMig &&
      gpu.sample.readings.IsSet(Metric::kPartitioningEnabled))
    return kPartitioned;
  const Reading& links = gpu.sample.readings[Metric::kActiveLinks];
  return links == 0 ? kNoLinks : StateOf(links);
}

CheckState LinksSettled(Subject subject) {
  return subject.setup.links_are_settling(*subject.gpu) ? kStarting : kMade;
}

CheckState FabricFinished(Subject subject) {
  constexpr double kFinished = 3;
  return subject.gpu->sample.readings[Metric::kFabricState] == kFinished ? kMade : kStarting;
}

CheckState Peers(Subject subject) {
  return PeersOf(*subject.gpu, subject.node.gpus).empty() ? kNoPeers : kMade;
}

CheckState Thresholds(Subject subject) {
  const std::vector<Metric> metrics = subject.setup.metrics_with_thresholds(*subject.gpu);
  for (const Metric metric : metrics) {
    const Reading& reading = subject.gpu->sample.readings[metric];
    if (!reading) return StateOf(reading);
  }
  return metrics.empty() ? kNotConfigured : kMade;
}

CheckState DesiredSettings(Subject subject) {
  return subject.setup.has_desired_settings(*subject.gpu) ? kMade : kNotConfigured;
}

CheckState Tested(Subject subject) {
  return subject.setup.was_tested(*subject.gpu) ? kMade : kNeverTested;
}

CheckState DriversOpen(Subject subject) {
  const auto is_open = [](const DriverStatus& driver) { return driver.state == DriverState::kOk; };
  return std::ranges::all_of(subject.node.drivers, is_open) ? kMade : kDriverNotOpen;
}

/// The agent itself looks at the GPUs' findings, because a reader may have selected only some GPUs.
CheckState NoGpuHas(Subject subject, std::string_view code) {
  const auto has_it = [&](const Gpu& gpu) { return HasReason(gpu, code); };
  return std::ranges::any_of(subject.node.gpus, has_it) ? kGpuMissing : kMade;
}
CheckState NoneVanished(Subject subject) { return NoGpuHas(subject, "vanished"); }
CheckState NoneFailedToStart(Subject subject) { return NoGpuHas(subject, "not_in_driver"); }

CheckState PciScan(Subject subject) {
  return subject.node.agent.pci_scan_error.empty() ? kMade : kNoPciScan;
}

CheckState Switch(Subject subject) {
  const auto is_on_switch = [](const Gpu& gpu) {
    return gpu.sample.readings[Metric::kFabricState] ||
           std::ranges::any_of(gpu.sample.topology.links, &Link::to_switch);
  };
  return std::ranges::any_of(subject.node.gpus, is_on_switch) ? kMade : kNoSwitch;
}

CheckState Ports(Subject subject) {
  if (!subject.setup.watches_ports) return kDisabled;
  if (const CheckState state = RunningAgent(subject); state != kMade) return state;
  const std::vector<NetworkPort>& ports = subject.node.network_ports;
  if (ports.empty()) return kNoPorts;
  return std::ranges::all_of(ports, &NetworkPort::active) ? kMade : kPortNotUp;
}

// clang-format off
constexpr auto kGpuChecks = std::to_array<HealthCheck>({
    {"responding", kDriver, kMain, "the GPU answers its driver",
     "off_the_bus vanished not_in_driver never_reported no_answer probe_crash driver_error "
     "driver_unavailable not_permitted sensors_failing slow_driver detached agent_stale "
     "agent_resuming",
     Awake},
    {"recovery", kDriver, kExtra, "the driver asks for no reset or reboot",
     "reset_required reboot_required drain_required imex_recovery_required bus_reset_required "
     "system_reboot_required recovery_required wedged",
     Reports<Metric::kRecoveryAction, Metric::kWedged>},
    {"xids", kDriver, kExtra, "no Xid points to the hardware", "xid_*", XidSource},
    {"hangs_and_resets", kDriver, kExtra, "the driver has logged no reset or hardware error",
     "gpu_hang gpu_page_fault gpu_reset reset_failed ras_corrected ras_deferred ras_uncorrected "
     "bad_page_limit wedged_at_start",
     All<DrmDriver, KernelLog>},
    {"engine_errors", kDriver, kExtra, "the engines have counted no uncorrected error",
     "compute_uncorrected non_compute_uncorrected driver_errors engine_reset programming_error",
     Reports<Metric::kComputeUncorrected, Metric::kNonComputeUncorrected>},
    {"fault_history", kDriver, kExtra, "the card has had fewer than 3 fatal faults in 30 days",
     "repeat_offender", RunningAgent},

    {"pcie_link", kPcie, kMain, "the link is as wide and fast as the card and its slot allow",
     "pcie_degraded pcie_slow", All<Awake, PcieLinkAtLimit>},
    {"pcie_replays", kPcie, kMain, "the link resends few packets", "pcie_errors",
     All<Reports<Metric::kPcieReplays>, RunningAgent>},
    {"pcie_aer", kPcie, kExtra, "the kernel has logged no serious PCIe error",
     "pcie_corrected pcie_corrected_rate pcie_uncorrected pcie_fatal", KernelLog},

    {"links_up", kLink, kMain, "no link to another GPU is known to be down",
     "link_down fewer_links link_failed link_degraded", All<Awake, LinksUp, LinksSettled>},
    {"link_errors", kLink, kExtra, "the links have few errors",
     "link_errors link_crc_errors link_bit_errors",
     All<Awake, LinksUp, Reports<Metric::kLinkCrcFlitErrors, Metric::kLinkReplayErrors,
                                 Metric::kLinkReceiveErrors, Metric::kLinkSymbolErrors>,
         RunningAgent>},
    {"fabric", kLink, kExtra, "the GPU has joined a healthy NVSwitch fabric",
     "fabric_not_started fabric_starting fabric_failed fabric_unhealthy fabric_degraded",
     All<Reports<Metric::kFabricState>, FabricFinished, LinksSettled>},

    {"memory_errors", kMemory, kMain, "the memory has had no uncorrected error",
     "ecc_uncorrected cache_uncorrected ecc_deferred memory_degraded memory_failed",
     Reports<Metric::kEccUncorrectedVolatile, Metric::kMemoryHealth>},
    {"corrected_errors", kMemory, kExtra, "few errors have had to be corrected",
     "ecc_corrected_rate corrected_error_rate",
     All<Reports<Metric::kEccCorrectedVolatile, Metric::kCacheCorrected>, RunningAgent>},
    {"row_repairs", kMemory, kMain, "no repair of a memory row or page is pending or has failed",
     "memory_repair_pending row_remap_failed",
     Reports<Metric::kRowRemapFailed, Metric::kPageRetirementPending>},
    {"spare_rows", kMemory, kExtra, "every memory bank has a spare row", "remap_banks_exhausted",
     Reports<Metric::kExhaustedRemapBanks>},
    {"channel_repairs", kMemory, kExtra, "no repair of a memory channel or a TPC is pending",
     "channel_repair_pending tpc_repair_pending",
     Reports<Metric::kChannelRepairPending, Metric::kTpcRepairPending>},
    {"unrepairable_memory", kMemory, kExtra, "no memory is beyond repair", "memory_unrepairable",
     Reports<Metric::kMemoryUnrepairable>},
    {"sram", kMemory, kExtra, "the on-chip memory's errors are within NVIDIA's threshold",
     "sram_threshold", Reports<Metric::kSramThresholdExceeded>},
    {"inforom", kInforom, kMain, "the driver has reported no damage to the InfoROM", "inforom_corrupt",
     Reports<Metric::kInforomCorrupt>},

    {"heat", kThermal, kMain, "heat is not slowing the GPU's work",
     "thermal_throttling thermal_brake hardware_slowdown",
     Reports<Metric::kThrottleThermal, Metric::kThrottleHardwareThermal>},
    {"peer_temperature", kThermal, kExtra, "no peer at the same power has stayed 15 °C cooler",
     "hotter_than_peers",
     All<Reports<Metric::kTemperature>, Reports<Metric::kPower>, Peers, RunningAgent>},
    {"power_brake", kPower, kMain, "the power supply is not slowing the GPU", "power_brake",
     Reports<Metric::kThrottlePowerBrake>},

    {"peer_settings", kDriver, kAdvisory, "the GPU is set up like its peers",
     "differs_ecc_mode differs_vbios differs_power_limit differs_pcie_link", All<Awake, Peers>},
    {"desired_settings", kDriver, kExtra, "the GPU has the settings in the config",
     "settings_drift", All<DesiredSettings, Awake, RunningAgent>},
    {"thresholds", kDriver, kExtra, "no reading is beyond a threshold in the config",
     "threshold_*", Thresholds},
    {"processes", kDriver, kExtra, "no process is known to have outlived its batch job",
     "leftover_process over_share:*", All<Reports<Metric::kRunningProcesses>, RunningAgent>},
    {"diagnostics", kDriver, kExtra, "no failure of a `gpuward diag` test is outstanding", "diag_*",
     All<RunningAgent, Tested>},
    {"repairs", kDriver, kExtra, "no repair keeps the GPU out of service", "in_repair not_repaired",
     RunningAgent},
});

constexpr auto kNodeChecks = std::to_array<HealthCheck>({
    {"drivers", kDriver, kExtra, "every GPU driver can be opened", "driver_unusable", DriversOpen},
    {"pci_bus", kDriver, kExtra, "no card on the PCI bus has failed to start", "",
     All<NoneFailedToStart, DriversOpen, PciScan>},
    {"inventory", kDriver, kExtra, "no GPU that the node should have is missing",
     "", All<NoneVanished, NoneFailedToStart, DriversOpen, RunningAgent>},
    {"nvswitch", kSwitch, kMain, "no NVSwitch has logged a serious error", "sxid_*",
     All<Switch, KernelLog>},
    {"network_ports", kNetwork, kMain, "every InfiniBand or RoCE port that was active still is",
     "port_down:* port_flapping:*", Ports},
});
// clang-format on

}  // namespace

std::span<const HealthCheck> GpuChecks() { return kGpuChecks; }
std::span<const HealthCheck> NodeChecks() { return kNodeChecks; }

}  // namespace gpuward
