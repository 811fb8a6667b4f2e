// What NVIDIA's tools show about a GPU beyond the catalogue's metrics. gpuward reads these values
// for its fronts and its DCGM dialect, and does not judge them or keep their history.
// Snapshots store the numbers of these enums, so add new values only at the end of an enum.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "base/enum_names.h"
#include "model/reading.h"

namespace gpuward {

/// A number that describes an NVIDIA GPU, and that seldom or never changes. Its name ends in its
/// unit, as a metric's key does. Codes and masks have NVML's values, and flags are 0 or 1.
enum class Property : std::uint8_t {
  // What the GPU is.
  kArchitecture,  ///< nvmlDeviceArchitecture_t, such as 9 for Hopper.
  kCores,         ///< The number of CUDA cores.
  kMemoryBusBits,
  kBoardId,
  kOnMultiGpuBoard,
  kModuleId,
  // Where the GPU is in a rack of NVLinks.
  kSlotNumber,
  kTrayIndex,
  kHostId,
  kPeerType,
  kFabricClique,
  // PCIe and NVLink.
  kPciSubsystemId,
  kPciBaseClass,
  kPciSubClass,
  kPcieGpuMaxGeneration,  ///< What the GPU could do in any slot.
  kOutboundAtomics,       ///< NVML_PCIE_ATOMICS_CAP_* bits.
  kInboundAtomics,
  kLinkVersion,  ///< nvmlNvlinkVersion_t.
  // Modes. A pending mode takes effect at the next reset.
  kDisplayAttached,
  kAddressingMode,      ///< nvmlDeviceAddressingModeType_t.
  kVirtualizationMode,  ///< nvmlGpuVirtualizationMode_t.
  kHostVgpuMode,        ///< nvmlHostVgpuMode_t.
  kOperationMode,       ///< nvmlGpuOperationMode_t.
  kPendingOperationMode,
  kAccountingEnabled,
  kAccountingBufferSize,
  kGspEnabled,  ///< GSP is the processor on the GPU that runs a part of the driver.
  kGspEnabledByDefault,
  kC2cEnabled,  ///< C2C is the chip-to-chip link to a Grace CPU.
  kDramEncryption,
  kPendingDramEncryption,
  kConfidentialComputing,
  kProtectedMemoryTotal,  ///< The memory that confidential computing protects.
  kProtectedMemoryUsed,
  kCapabilities,  ///< NVML_DEV_CAP_* bits.
  // Clocks.
  kSupportedThrottleReasons,  ///< nvmlClocksEventReason* bits.
  kMaxVideoClock,
  kMaxBoostClock,
  kApplicationCoreClock,
  kApplicationMemoryClock,
  kDefaultApplicationCoreClock,
  kDefaultApplicationMemoryClock,
  kAutoBoost,
  kAutoBoostByDefault,
  // Temperatures. A margin is the `Metric::kTemperatureMargin` at which something happens.
  kMaxOperatingTemperature,
  kMaxMemoryTemperature,
  kTargetTemperature,
  kMinTargetTemperature,
  kMaxTargetTemperature,
  kShutdownMargin,
  kSlowdownMargin,
  kMaxOperatingMargin,
  kMaxMemoryMargin,
  // Power. A module is a GPU together with its Grace CPU.
  kModulePowerLimit,
  kModuleConfiguredPowerLimit,
  kModuleDefaultPowerLimit,
  kModuleMinPowerLimit,
  kModuleMaxPowerLimit,
  kPowerSmoothing,
  kPeakPowerMultiplier,  ///< nvidia-smi calls it the EDPp multiplier.
  // The last time that the driver wrote its error log (BBX) to the InfoROM.
  kLogFlushTime,
  kLogFlushDuration,
  // The sessions that capture the frame buffer.
  kCaptureSessions,
  kCaptureFrameRate,
  kCaptureLatency,
};
constexpr auto EnumNamesOf(Property) {
  return NameList(
      "architecture_code", "cores", "memory_bus_bits", "board_id", "on_multi_gpu_board",
      "module_id", "slot_number", "tray_index", "host_id", "peer_type_code", "fabric_clique_id",
      "pci_subsystem_id", "pci_base_class", "pci_sub_class", "pcie_gpu_max_generation",
      "pcie_outbound_atomics_mask", "pcie_inbound_atomics_mask", "link_version_code",
      "display_attached", "addressing_mode_code", "virtualization_mode_code", "host_vgpu_mode_code",
      "operation_mode_code", "pending_operation_mode_code", "accounting_enabled",
      "accounting_buffer_size", "gsp_enabled", "gsp_enabled_by_default", "c2c_enabled",
      "dram_encryption_enabled", "pending_dram_encryption_enabled",
      "confidential_computing_enabled", "protected_memory_total_bytes",
      "protected_memory_used_bytes", "capabilities_mask", "supported_throttle_mask",
      "max_video_clock_hertz", "max_boost_clock_hertz", "application_core_clock_hertz",
      "application_memory_clock_hertz", "default_application_core_clock_hertz",
      "default_application_memory_clock_hertz", "auto_boost_enabled",
      "auto_boost_enabled_by_default", "max_operating_temperature_celsius",
      "max_memory_temperature_celsius", "target_temperature_celsius",
      "min_target_temperature_celsius", "max_target_temperature_celsius", "shutdown_margin_celsius",
      "slowdown_margin_celsius", "max_operating_margin_celsius", "max_memory_margin_celsius",
      "module_power_limit_watts", "module_configured_power_limit_watts",
      "module_default_power_limit_watts", "module_min_power_limit_watts",
      "module_max_power_limit_watts", "power_smoothing_enabled", "peak_power_multiplier_ratio",
      "log_flush_unix_seconds", "log_flush_duration_seconds", "capture_sessions",
      "capture_frames_per_second", "capture_latency_seconds");
}

/// Holds one reading for each property. A property that is never set is `kNotSupported`.
class Properties {
 public:
  Properties() { readings_.fill(Absent(Missing::kNotSupported)); }

  Reading& operator[](Property property) { return readings_[static_cast<std::size_t>(property)]; }
  const Reading& operator[](Property property) const {
    return readings_[static_cast<std::size_t>(property)];
  }

  bool operator==(const Properties&) const = default;

 private:
  std::array<Reading, kEnumNames<Property>.size()> readings_;
};

// The keys of the `Attribute`s that hold an NVIDIA GPU's further texts.
inline constexpr const char* kInforomOemVersionKey = "inforom_oem_version";
inline constexpr const char* kInforomEccVersionKey = "inforom_ecc_version";
inline constexpr const char* kInforomPowerVersionKey = "inforom_power_version";
inline constexpr const char* kGspVersionKey = "gsp_version";
inline constexpr const char* kChipIdKey = "chip_id";  ///< NVML's PDI, as "0x" and 16 digits.
inline constexpr const char* kChassisSerialKey = "chassis_serial";
inline constexpr const char* kFabricGuidKey = "fabric_guid";  ///< "0x" and 16 digits.
inline constexpr const char* kFabricClusterKey = "fabric_cluster_uuid";
// The keys of a MIG instance's attributes that describe its GPU instance. Only root can read them.
inline constexpr const char* kProfileIdKey = "profile_id";
inline constexpr const char* kPlacementStartKey = "placement_start";
inline constexpr const char* kPlacementSizeKey = "placement_size";

/// Evenly spaced core clocks that the GPU supports with one memory clock, in MHz. A memory clock
/// can have several runs, which follow each other from the highest clock to the lowest.
struct ClockRun {
  std::uint32_t memory = 0;
  std::uint32_t highest = 0;
  std::uint32_t step = 0;
  std::uint32_t count = 0;

  bool operator==(const ClockRun&) const = default;
};

/// A page of memory that a GPU older than Ampere no longer uses.
struct RetiredPage {
  std::uint64_t address = 0;
  std::uint64_t unix_seconds = 0;  ///< When the page was retired.
  bool uncorrected = false;        ///< The cause was an uncorrected error, not corrected ones.

  bool operator==(const RetiredPage&) const = default;
};

/// The ECC errors in one kind of on-chip memory of a GPU that is older than Turing. Later GPUs
/// count them all together, as SRAM errors.
struct LocationErrors {
  std::uint32_t location = 0;  ///< nvmlMemoryLocation_t.
  std::optional<double> corrected_volatile = {};
  std::optional<double> corrected_aggregate = {};
  std::optional<double> uncorrected_volatile = {};
  std::optional<double> uncorrected_aggregate = {};

  bool operator==(const LocationErrors&) const = default;
};

/// Something that is measured for each NVLink port.
enum class PortCounter : std::uint8_t {
  kUnknown,  ///< A counter that a later release added.
  kSentBytes,
  kReceivedBytes,
  kBytesPerSecond,  ///< The rate of both directions together.
  // The errors of NVLink 4 and earlier.
  kReplayErrors,
  kRecoveryErrors,
  kCrcFlitErrors,
  kCrcDataErrors,
  // The errors of NVLink 5 and later.
  kReceiveErrors,
  kMalformedPackets,
  kBufferOverruns,
  kRemoteErrors,
  kGeneralErrors,
  kSymbolErrors,
  kIntegrityErrors,
  kRecoveries,
  kFailedRecoveries,
  kBitErrorRatio,
  // The two directions of `kBytesPerSecond`.
  kSentBytesPerSecond,
  kReceivedBytesPerSecond,
};
constexpr auto EnumNamesOf(PortCounter) {
  return NameList("unknown", "sent_bytes", "received_bytes", "bytes_per_second", "replay_errors",
                  "recovery_errors", "crc_flit_errors", "crc_data_errors", "receive_errors",
                  "malformed_packets", "buffer_overruns", "remote_errors", "general_errors",
                  "symbol_errors", "integrity_errors", "recoveries", "failed_recoveries",
                  "bit_error_ratio", "sent_bytes_per_second", "received_bytes_per_second");
}

/// One counter's values, for the ports that have it.
struct PortCounts {
  PortCounter counter = PortCounter::kUnknown;
  std::vector<std::uint8_t> ports = {};
  std::vector<double> values = {};  ///< One for each of `ports`.

  bool operator==(const PortCounts&) const = default;
};

struct NvidiaDetails {
  Properties properties = {};
  std::vector<ClockRun> supported_clocks = {};
  std::vector<RetiredPage> retired_pages = {};
  std::vector<LocationErrors> location_errors = {};
  /// The numbers of all NVLink ports. Those that are up also have a `Link` in the GPU's topology.
  std::vector<std::uint8_t> ports = {};
  std::vector<PortCounts> port_counts = {};

  bool operator==(const NvidiaDetails&) const = default;
};

}  // namespace gpuward
