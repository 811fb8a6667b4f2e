// The state of a simulated node, as a file that every process of the simulation maps into memory.
// Values are functions of time, so no background process has to update them.
//
// `gpuward sim` changes the state while the stand-in libraries read it. Faults, counters and each
// slot's "in use" mark are atomic. A reader may see any other change half done, as it might on real
// hardware.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "cuda/functions.h"
#include "model/nvidia_details.h"
#include "nvml/functions.h"
#include "sim/work_faults.h"

namespace gpuward::sim {

inline constexpr std::size_t kMaxGpus = 64;
inline constexpr std::size_t kMigSlots = 7;
inline constexpr unsigned kMaxPartitions = 8;
inline constexpr unsigned kMaxTiles = 2;
inline constexpr std::size_t kMaxProcesses = 256;

/// Identifies a function of the stand-in NVML.
enum class NvmlCall : std::uint16_t {
#define GPUWARD_NAME(name, parameters) k##name,
  GPUWARD_NVML_FUNCTIONS(GPUWARD_NAME) GPUWARD_NVML_CLIENT_FUNCTIONS(GPUWARD_NAME)
#undef GPUWARD_NAME
};

/// Identifies a function of the stand-in libcuda.
enum class CudaCall : std::uint16_t {
#define GPUWARD_NAME(name, parameters) k##name,
  GPUWARD_CUDA_FUNCTIONS(GPUWARD_NAME)
#undef GPUWARD_NAME
};

/// The functions of NVML, each at the position of its `NvmlCall`, and then those of libcuda.
inline constexpr auto kCallNames = std::to_array<std::string_view>({
#define GPUWARD_NAME(name, parameters) "nvml" #name,
    GPUWARD_NVML_FUNCTIONS(GPUWARD_NAME) GPUWARD_NVML_CLIENT_FUNCTIONS(GPUWARD_NAME)
#undef GPUWARD_NAME
#define GPUWARD_NAME(name, parameters) "cu" #name,
        GPUWARD_CUDA_FUNCTIONS(GPUWARD_NAME)
#undef GPUWARD_NAME
});

constexpr std::size_t PositionOf(CudaCall call) {
  constexpr std::size_t kFirst = std::ranges::find(kCallNames, "cuInit") - kCallNames.begin();
  return kFirst + static_cast<std::size_t>(call) - static_cast<std::size_t>(CudaCall::kInit);
}

using CallSet = std::array<bool, kCallNames.size()>;

/// Most of these have the name and unit of a gpuward metric, and docs/simulator.md explains the
/// others.
inline constexpr auto kSensorNames = std::to_array<std::string_view>({
    "load",
    "compute_mode",
    "throttle_mask",
    "utilization_ratio",
    "memory_busy_ratio",
    "encoder_utilization_ratio",
    "decoder_utilization_ratio",
    "memory_used_bytes",
    "memory_reserved_bytes",
    "memory_total_bytes",
    "temperature_celsius",
    "memory_temperature_celsius",
    "slowdown_temperature_celsius",
    "shutdown_temperature_celsius",
    "power_watts",
    "power_limit_watts",
    "energy_joules",
    "core_clock_hertz",
    "memory_clock_hertz",
    "video_clock_hertz",
    "max_core_clock_hertz",
    "max_memory_clock_hertz",
    "performance_state",
    "throttled_power_seconds",
    "throttled_thermal_seconds",
    "fan_speed_ratio",
    "ecc_enabled",
    "ecc_corrected_volatile_errors",
    "ecc_corrected_aggregate_errors",
    "ecc_uncorrected_volatile_errors",
    "ecc_uncorrected_aggregate_errors",
    "retired_corrected_pages",
    "retired_uncorrected_pages",
    "page_retirement_pending",
    "remapped_corrected_rows",
    "remapped_uncorrected_rows",
    "row_remap_pending",
    "row_remap_failed",
    "pcie_generation",
    "pcie_max_generation",
    "pcie_lanes",
    "pcie_max_lanes",
    "pcie_replays",
    "pcie_tx_bytes_per_second",
    "pcie_rx_bytes_per_second",
    "active_links",
    "link_tx_bytes_per_second",
    "link_rx_bytes_per_second",
    "link_crc_flit_errors",
    "link_crc_data_errors",
    "link_replay_errors",
    "link_recovery_errors",
    "link_ports",
    "sleeping_links",
    "link_receive_errors",
    "link_bad_packets",
    "link_symbol_errors",
    "link_integrity_errors",
    "link_recoveries",
    "link_failed_recoveries",
    "link_bit_error_ratio",
    "fabric_state_code",
    "fabric_error_code",
    "fabric_health_code",
    "fabric_health_mask",
    "sram_threshold_exceeded",
    "memory_unrepairable",
    "channel_repair_pending",
    "tpc_repair_pending",
    "exhausted_remap_banks",
    "sram_corrected_volatile_errors",
    "sram_corrected_aggregate_errors",
    "sram_uncorrected_volatile_errors",
    "sram_uncorrected_aggregate_errors",
    "dram_corrected_volatile_errors",
    "dram_corrected_aggregate_errors",
    "dram_uncorrected_volatile_errors",
    "dram_uncorrected_aggregate_errors",
    "inforom_corrupt",
    "pcie_slot_generation",
    "pcie_slot_lanes",
    "engine_active_ratio",
    "sm_active_ratio",
    "sm_occupancy_ratio",
    "tensor_active_ratio",
    "dram_active_ratio",
    "fp64_active_ratio",
    "fp32_active_ratio",
    "fp16_active_ratio",
    "integer_active_ratio",
    "partitioning_enabled",
    "recovery_action_code",
    "persistence_enabled",
    "vgpu_licensed",
    "render_utilization_ratio",
    "compute_utilization_ratio",
    "copy_utilization_ratio",
    "media_utilization_ratio",
    "host_memory_used_bytes",
    "hotspot_temperature_celsius",
    "fan_speed_rpm",
    "ecc_deferred_errors",
    "memory_health_code",
    "cache_corrected_errors",
    "cache_uncorrected_errors",
    "compute_corrected_errors",
    "compute_uncorrected_errors",
    "non_compute_corrected_errors",
    "non_compute_uncorrected_errors",
    "resets",
    "programming_errors",
    "driver_errors",
    "degraded_links",
    "failed_links",
    "virtual_functions",
    "partitions",
    "perf_pmu",
    "client_list",
    "level_zero",
    "autosuspend_seconds",
    "bar1_used_bytes",
    "bar1_total_bytes",
    "display_active",
    "vbios_revision",
    "undervolt_millivolts",
    "fan_curve_ratio",
    "memory_clock_limit_hertz",
    "link_speed_bytes_per_second",
    "noise_ratio",
    "noise_seed",
    "jpeg_utilization_ratio",
    "optical_flow_utilization_ratio",
    "encoder_sessions",
    "encoder_frames_per_second",
    "encoder_latency_seconds",
    "temperature_margin_celsius",
    "instant_power_watts",
    "memory_power_watts",
    "module_power_watts",
    "instant_module_power_watts",
    "throttled_sync_boost_seconds",
    "throttled_software_thermal_seconds",
    "throttled_hardware_thermal_seconds",
    "throttled_power_brake_seconds",
    "pending_ecc_enabled",
    "pending_partitioning_enabled",
    "sram_parity_volatile_errors",
    "sram_parity_aggregate_errors",
    "sram_secded_volatile_errors",
    "sram_secded_aggregate_errors",
    "sram_l2_errors",
    "sram_sm_errors",
    "sram_pcie_errors",
    "sram_microcontroller_errors",
    "sram_other_errors",
    "unused_remap_banks",
    "high_remap_banks",
    "partial_remap_banks",
    "low_remap_banks",
    "pcie_replay_rollovers",
    "brand_code",
});

/// The keys of a GPU's values: its sensors, and then its `Property`s.
inline constexpr auto kValueNames = [] {
  std::array<std::string_view, kSensorNames.size() + kEnumNames<Property>.size()> names;
  std::ranges::copy(kEnumNames<Property>, std::ranges::copy(kSensorNames, names.begin()).out);
  return names;
}();

/// A text that NVML reports about a GPU. Most have the name of one of gpuward's attributes.
enum class SimText : std::uint8_t {
  kVbios,
  kBoardPartNumber,
  kInforomImage,
  kInforomOem,
  kInforomEcc,
  kInforomPower,
  kGsp,
  kChipId,
  kChassisSerial,
  kFabricGuid,
  kFabricCluster,
  kSerial,
  kSupportedClocks,
};
constexpr auto EnumNamesOf(SimText) {
  return NameList("vbios_version", "board_part_number", "inforom_firmware_version",
                  kInforomOemVersionKey, kInforomEccVersionKey, kInforomPowerVersionKey,
                  kGspVersionKey, kChipIdKey, kChassisSerialKey, kFabricGuidKey, kFabricClusterKey,
                  "serial", "supported_clocks");
}

/// The position of a value in `kValueNames`. A misspelt name does not compile.
struct ValueKey {
  consteval ValueKey(const char* name)  // NOLINT(google-explicit-constructor)
      : index(std::ranges::find(kValueNames, name) - kValueNames.begin()) {
    (void)kValueNames.at(index);
  }
  constexpr explicit ValueKey(std::size_t position) : index(position) {}

  std::size_t index;
};

/// A simulated value, which moves from `idle` to `busy` as the GPU's load goes from 0 to 1. The
/// load itself oscillates between its own `idle` and `busy`. If `status` is not `kSuccess`, reads
/// of the value fail with that status.
struct SimValue {
  nvml::Return status = nvml::Return::kNotSupported;
  double idle = 0;
  double busy = 0;
};

/// A string of fixed capacity, which can be stored in the mapped file.
template <std::size_t Size>
struct FixedText {
  std::string_view View() const { return bytes.data(); }
  void Set(std::string_view text) {
    bytes = {};
    text.copy(bytes.data(), Size);
  }
  std::array<char, Size + 1> bytes{};
};

/// A fault that is injected into the calls about one GPU.
enum class SimFault : std::uint8_t {
  kNone,
  kHang,         ///< Calls return once the fault is cleared.
  kHangForever,  ///< Calls that start during the fault never return.
  kHangLocked,   ///< This is like `kHang`, but all other calls of the same process wait too.
  kCrash,
  kLost,
  /// The GPU is lost, and a process that initialises NVML during the fault does not list it.
  kVanish,
  kError,
  kDenied,
  kNeedsReset,
  kFailedStart,  ///< The card stays on the PCI bus, but its driver cannot start it.
  kVfio,         ///< The card stays on the PCI bus, and is set aside for a virtual machine.
};
inline constexpr auto kFaultNames = std::to_array<std::string_view>(
    {"none", "hang", "hang-forever", "hang-locked", "crash", "lost", "vanish", "error", "denied",
     "needs-reset", "failed-start", "vfio"});

/// The state of the simulated NVIDIA driver as a whole.
enum class SimDriverState : std::uint8_t { kOk, kAbsent, kNotLoaded, kMismatch, kHang, kCrash };
inline constexpr auto kDriverStateNames =
    std::to_array<std::string_view>({"ok", "absent", "not-loaded", "mismatch", "hang", "crash"});

enum class KernelDriver : std::uint8_t { kNvidia, kAmdgpu, kI915, kXe };
inline constexpr auto kKernelDriverNames =
    std::to_array<std::string_view>({"nvidia", "amdgpu", "i915", "xe"});

/// Whether the driver's GPUs are simulated as DRM cards, with files in sysfs.
constexpr bool UsesDrm(KernelDriver driver) {
  switch (driver) {
    case KernelDriver::kNvidia:
      return false;
    case KernelDriver::kAmdgpu:
    case KernelDriver::kI915:
    case KernelDriver::kXe:
      return true;
  }
  return false;
}

/// The kind of context that a process has on a GPU.
enum class SimContext : std::uint8_t { kCompute, kGraphics, kMps };
inline constexpr auto kContextNames =
    std::to_array<std::string_view>({"compute", "graphics", "mps"});

struct SimProcess {
  bool RunsAt(double seconds) const;
  bool Has(SimContext context) const { return contexts[static_cast<std::size_t>(context)]; }

  std::atomic<std::uint32_t> pid = 0;  ///< 0 marks a free slot.
  std::array<bool, kContextNames.size()> contexts{};
  int mig_slot = -1;
  unsigned partition = 0;
  double share = 0;  ///< The process's share of a DRM GPU's work.
  std::uint64_t memory = 0;
  double period = 0;  ///< If this is not 0, the process runs only in the first half of each period.
  FixedText<255> name;
  bool holds_lock = false;  ///< The process is listed only until it ends. See contexts.h.
};

struct SimMigInstance {
  bool IsTaken() const { return exists || lacks_compute_instance; }

  std::atomic<bool> exists = false;
  /// The slot holds a GPU instance that has no compute instance.
  bool lacks_compute_instance = false;
  unsigned gpu_instance = 0;
  unsigned compute_instance = 0;
  std::uint64_t memory = 0;
  FixedText<31> profile;
  FixedText<79> uuid;
};

struct RaisedXid {
  std::uint32_t code = 0;
  unsigned gpu_instance = nvml::kNoInstance;
};

/// NVIDIA's driver samples the utilization this often, in seconds, and keeps this many samples.
inline constexpr double kUtilizationSamplePeriod = 1.0 / 6;
inline constexpr std::int64_t kUtilizationSamples = 100;

/// The time in which a GPU has run arithmetic kernels, and so has had its full load.
struct KernelLoad {
  /// The load lasts for this many seconds after a launch, unless its process ends.
  static constexpr double kLastsFor = 1;

  bool Covers(double seconds) const { return since <= seconds && seconds < until; }
  void End(double seconds) { until = std::min(until.load(), seconds); }

  // These three describe the latest series of launches.
  std::atomic<double> since = 0;
  std::atomic<double> until = 0;
  std::atomic<double> last_launch_at = 0;
  /// The integral of the load that all launches have added to the scenario's load.
  std::atomic<double> added_work = 0;
  double saved_work = 0;  ///< The part of `added_work` that the saved integrals include.
};

/// One simulated GPU. Times are in seconds since the simulation began.
struct SimGpu {
  SimValue& operator[](ValueKey key) { return values[key.index]; }
  const SimValue& operator[](ValueKey key) const { return values[key.index]; }

  bool Has(ValueKey key) const { return values[key.index].status != nvml::Return::kNotSupported; }
  /// Returns the scenario's text, or `fallback` if it gives none. An empty text is not supported.
  std::string_view TextOr(SimText which, std::string_view fallback = "") const {
    const auto& text = texts[static_cast<std::size_t>(which)];
    return text ? text->View() : fallback;
  }
  bool IsAmd() const { return driver == KernelDriver::kAmdgpu; }
  bool IsIntel() const { return driver == KernelDriver::kI915 || driver == KernelDriver::kXe; }
  /// Whether `fault` was injected without naming a function.
  bool FaultIsInAllCalls() const {
    return faulty_calls[static_cast<std::size_t>(NvmlCall::kInit)] &&
           faulty_calls[static_cast<std::size_t>(NvmlCall::kShutdown)];
  }
  std::span<const SimProcess> ProcessSlots() const {
    return std::span(processes).first(process_slots_used);
  }

  double LoadAt(double seconds) const;
  /// Notes the launch of an arithmetic kernel, which raises the load to 1.
  void NoteLaunch(double seconds);
  double At(ValueKey key, double seconds) const;
  /// Returns a value's integral since the simulation began, such as the energy for `power_watts`.
  double Accumulated(ValueKey key, double seconds) const;
  /// Returns the utilization in the sample period with this number. The first period is number 1,
  /// and only the last `kUtilizationSamples` are known.
  double UtilizationSample(std::int64_t number) const;
  /// Saves the integrals up to this time. Call it before changing any value, so that no integral
  /// jumps.
  void SaveIntegrals(double seconds);
  /// Simulates a reset or a reload of the driver: volatile counts and settings are cleared, and
  /// pending modes take effect.
  void Reset(double seconds);

  /// The scenario's power limit is both the default and the maximum.
  double DefaultWatts() const { return scenario_values[ValueKey("power_limit_watts").index].idle; }
  double MinWatts() const { return std::round(DefaultWatts() / 4); }
  /// Returns the number of ports for GPU-to-GPU links. The first `active_links` of them are up.
  unsigned LinkPorts() const;
  std::string NextMigUuid();

  KernelDriver driver = KernelDriver::kNvidia;
  FixedText<95> name;
  FixedText<79> uuid;
  FixedText<29> serial;
  std::array<std::optional<FixedText<255>>, kEnumNames<SimText>.size()> texts;
  unsigned pci_domain = 0;
  unsigned pci_bus = 0;
  unsigned pci_device = 0;
  unsigned pci_id = 0;
  FixedText<19> root_port;  ///< The port's PCI address. If it is empty, an address is made up.
  unsigned minor = 0;
  unsigned numa_node = 0;
  unsigned pcie_switch = 0;
  unsigned compute_capability = 0;  ///< For example, 90 means 9.0.
  unsigned fans = 0;
  unsigned tiles = 1;
  /// The position of the GPU that the NVLinks or Xe Links lead to, or -1 for a switch.
  int link_peer = -1;

  double period = 0;
  double phase = 0;
  std::array<SimValue, kValueNames.size()> values;
  std::array<SimValue, kValueNames.size()> scenario_values;
  std::array<bool, kValueNames.size()> changed_by_fault{};
  /// If this is false, the processes' memory is added to `memory_used_bytes`.
  bool memory_used_is_set = false;
  double integrals_saved_at = 0;
  std::array<double, kValueNames.size()> saved_integrals{};
  std::array<double, kUtilizationSamples> saved_utilization{};

  std::array<double, 2> locked_megahertz{};  ///< Both ends are 0 if the clock is not locked.
  bool manual = false;                       ///< Whether amdgpu's performance level is "manual".
  int pending_ecc = -1;  ///< The mode after the next reset, or -1 for no change.
  int pending_mig = -1;

  std::array<SimMigInstance, kMigSlots> mig;
  unsigned mig_instances_made = 0;
  std::atomic<std::uint32_t> process_slots_used = 0;

  std::atomic<SimFault> fault = SimFault::kNone;
  CallSet faulty_calls{};
  WorkFaults work_faults;
  KernelLoad kernel_load;
  std::atomic<std::uint32_t> contexts_made = 0;
  std::atomic<std::uint32_t> xids_raised = 0;
  std::array<RaisedXid, 64> recent_xids{};
  std::array<std::atomic<std::uint64_t>, kCallNames.size()> calls{};
  std::atomic<std::uint64_t> kernel_calls = 0;
  std::atomic<std::uint64_t> wakes = 0;
  std::atomic<double> touched_at = 0;  ///< The time of the last call that keeps the GPU awake.
  std::array<SimProcess, kMaxProcesses> processes;
};

inline constexpr std::size_t kMaxPorts = 32;

/// `kInit` is a link that no subnet manager has configured. With `kGone`, the adapter has left the
/// PCI bus.
enum class SimPortState : std::uint8_t { kActive, kInit, kDown, kGone };
inline constexpr auto kPortStateNames =
    std::to_array<std::string_view>({"active", "init", "down", "gone"});

/// An InfiniBand adapter with one port.
struct SimPort {
  FixedText<31> device;
  SimPortState state = SimPortState::kActive;
  unsigned link_downed = 0;
  bool changed_by_fault = false;
};

/// The whole simulated node. This struct is the content of the state file.
struct SimState {
  static constexpr std::uint32_t kFormatVersion = 1;

  double Now() const;
  std::span<SimPort> Ports() { return std::span(ports).first(port_count); }
  std::span<SimGpu> Gpus() { return std::span(gpus).first(gpu_count); }
  std::span<const SimGpu> Gpus() const { return std::span(gpus).first(gpu_count); }

  std::uint32_t format_version = kFormatVersion;
  FixedText<1023> scenario;
  std::size_t scenario_hash = 0;
  double began = 0;  ///< The start of the simulation, in seconds since boot.

  FixedText<31> driver_version;
  std::atomic<SimDriverState> driver = SimDriverState::kOk;
  std::atomic<std::uint32_t> next_pid = 0;
  /// This count rises whenever the set of files may have changed.
  std::atomic<std::uint32_t> changes = 0;
  std::array<std::atomic<std::uint64_t>, kCallNames.size()> calls{};
  std::array<std::atomic<std::uint64_t>, kCallNames.size()> latency_ns{};
  std::array<std::uint64_t, kCallNames.size()> cpu_ns{};  ///< The CPU time that each call uses.

  bool driver_changed_by_fault = false;
  unsigned port_count = 0;
  std::array<SimPort, kMaxPorts> ports;

  unsigned gpu_count = 0;
  /// The position of the GPU that NVML lists at each index.
  std::array<std::uint8_t, kMaxGpus> order{};
  std::array<SimGpu, kMaxGpus> gpus;
};

inline constexpr const char* kStateFile = "/state";

/// Maps a state file, and never unmaps it. Returns null if the file is missing, or if it has
/// another format.
SimState* MapState(const std::string& path);

/// These return the simulation that a stand-in library belongs to. Its directory is
/// `GPUWARD_SIM_DIR`, or else the parent of the `lib/` from which the library was loaded. The state
/// is null if that directory has no simulation.
const std::string& OwnDirectory();
SimState* OwnState();

/// Uses as much of this thread's CPU time as the function at this position of `kCallNames` costs.
void Charge(const SimState& state, std::size_t call);
/// Counts a call of that function, charges its cost, and waits for its latency.
void BeginCall(SimState& state, std::size_t call);
std::chrono::nanoseconds ThreadCpuTime();

/// Returns the first number of the version of NVIDIA's driver, such as 590.
int DriverBranch(const SimState& state);

/// Marks this process as a user of NVML, until the process closes the returned descriptor.
int HoldNvml(const std::string& directory);
bool OthersHoldNvml(const std::string& directory);

/// Returns a UUID that is the same for the same seed, on any machine.
std::string MadeUpUuid(std::string_view prefix, std::string_view seed);

/// Whether any process, this one included, has the file mapped.
bool IsMapped(const std::string& path);

}  // namespace gpuward::sim
