#include "model/catalogue/dcgm_fields.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include <fmt/core.h>

#include "base/text/strings.h"
#include "model/catalogue/dcgm_topology.h"
#include "model/leading_xid.h"

namespace gpuward {
namespace {

using Number = std::optional<double>;
using Entity = const DcgmEntity&;

constexpr double kPerMebibyte = 1.0 / (1 << 20);
/// DCGM calls this unit MB/s. It is a thousand KiB a second.
constexpr double kPerLinkUnit = 1.0 / 1024 / 1000;
constexpr int kMaskWords = 4;
constexpr int kWordBits = 64;

Number Known(const Reading& reading) { return reading ? Number(*reading) : std::nullopt; }

/// Whether the entity is a working NVIDIA GPU whose driver says that it lacks the metric.
bool Lacks(Entity e, Metric metric) {
  return TraitsOf(e.gpu->vendor).uses_nvml && IsUp(*e.gpu) &&
         IsAbsent(e[metric], Missing::kNotSupported);
}

Number OfMetric(Entity e, int metric) { return Known(e[static_cast<Metric>(metric)]); }

Number OfProperty(Entity e, int property) {
  const auto& details = e.gpu->sample.nvidia;
  return details ? Known(details->properties[static_cast<Property>(property)]) : std::nullopt;
}

Number Difference(Entity e, Metric whole, Metric part) {
  return e[whole] && e[part] ? Number(std::max(0.0, *e[whole] - *e[part])) : std::nullopt;
}

Number ClockEventMask(Entity e, int /*argument*/) {
  constexpr std::array kByBit{Metric::kThrottleIdle,
                              Metric::kThrottleClockSetting,
                              Metric::kThrottlePowerCap,
                              Metric::kThrottleHardwareSlowdown,
                              Metric::kThrottleSyncBoost,
                              Metric::kThrottleThermal,
                              Metric::kThrottleHardwareThermal,
                              Metric::kThrottlePowerBrake,
                              Metric::kThrottleDisplayClock};
  double mask = 0;
  for (int bit = 0; const Metric reason : kByBit) {
    if (!e[reason]) return std::nullopt;
    mask += std::ldexp(*e[reason], bit++);
  }
  return mask;
}

Number LinkRate(Entity e, int /*argument*/) {
  if (!e[Metric::kLinkTx] || !e[Metric::kLinkRx]) return std::nullopt;
  return *e[Metric::kLinkTx] + *e[Metric::kLinkRx];
}

Number MemoryUsedShare(Entity e, int /*argument*/) {
  if (!e[Metric::kMemoryUsed] || !e[Metric::kMemoryFree]) return std::nullopt;
  const double usable = *e[Metric::kMemoryUsed] + *e[Metric::kMemoryFree];
  return usable > 0 ? Number(*e[Metric::kMemoryUsed] / usable) : std::nullopt;
}

Number NvmlComputeMode(Entity e, int /*argument*/) {
  constexpr std::array kByNumber{ComputeMode::kDefault, ComputeMode::kExclusiveThread,
                                 ComputeMode::kProhibited, ComputeMode::kExclusiveProcess};
  const auto* found =
      std::ranges::find(kByNumber, e.gpu->sample.compute_mode.value_or(ComputeMode::kUnknown));
  return found == kByNumber.end() ? std::nullopt : Number(found - kByNumber.begin());
}

// A GPU that has fallen off the bus has no readings, but its findings still name the Xid. DCGM's
// host engine must be stopped for a reset, so the field is 0 again once a fatal Xid is mended.
Number XidCode(Entity e, int /*argument*/) {
  const Reading& reading = e[Metric::kLastXid];
  if (!reading) {
    const int code = LeadingXid(*e.gpu, 0);
    return code == 0 ? std::nullopt : Number(code);
  }
  const auto code = static_cast<int>(std::clamp(*reading, 0.0, 1e9));
  return IsMendedXid(*e.gpu, code) ? 0 : code;
}

Number VgpuLicensed(Entity e, int /*argument*/) {
  return Lacks(e, Metric::kVgpuLicensed) ? 0 : Known(e[Metric::kVgpuLicensed]);
}

Number FabricStatus(Entity e, int /*argument*/) {
  constexpr double kFailure = 4;  // The lower numbers are NVML's own states.
  if (Lacks(e, Metric::kFabricState)) return 0;
  return e[Metric::kFabricError].value_or(0) != 0 ? kFailure : Known(e[Metric::kFabricState]);
}

Number HasPerformanceMonitoring(Entity e, int /*argument*/) {
  const auto& partitions = e.gpu->sample.partitions;
  const auto has = [](const Partition& p) { return p.readings[Metric::kSmActive].has_value(); };
  if (e[Metric::kSmActive] || std::ranges::any_of(partitions, has)) return 1;
  return Lacks(e, Metric::kSmActive) ? Number(0) : std::nullopt;
}

Number MigSlices(Entity e, int /*argument*/) {
  const auto& partitions = e.gpu->sample.partitions;
  if (!partitions.empty() && partitions.front().gpu_slices > 0)
    return partitions.front().gpu_slices;
  const bool is_off =
      e[Metric::kPartitioningEnabled] == 0 || Lacks(e, Metric::kPartitioningEnabled);
  return is_off ? Number(0) : std::nullopt;
}

Number LinkedGpus(Entity e, int /*argument*/) {
  if (!HasKnownLinks(*e.gpu)) return std::nullopt;
  double mask = 0;
  for (const Gpu& peer : e.node.gpus) {
    if (&peer != e.gpu && peer.ordinal && AreLinked(*e.gpu, peer) == true)
      mask += std::ldexp(1, *peer.ordinal);
  }
  return mask;
}

/// Parses two numbers such as "9.0" or "10de:2330", and returns the sum of their multiples.
Number Combine(std::string_view text, char separator, int base, double first, double second) {
  const std::vector<std::string_view> parts = Split(text, separator);
  if (parts.size() != 2) return std::nullopt;
  const auto a = ParseUnsigned(parts[0], base);
  const auto b = ParseUnsigned(parts[1], base);
  if (!a || !b) return std::nullopt;
  return static_cast<double>(*a) * first + static_cast<double>(*b) * second;
}

/// Returns one word of the mask of the nearest CPUs or, from `kMaskWords` on, of the NUMA nodes.
std::optional<std::int64_t> AffinityWord(Entity e, int word) {
  CpuMask mask;
  const std::optional<int> node = e.gpu->sample.topology.numa_node;
  if (word < kMaskWords) {
    mask = NearestCpus(*e.gpu);
  } else if (node >= 0 && node < static_cast<int>(mask.size())) {
    mask.set(static_cast<std::size_t>(*node));
  }
  if (mask.none()) return std::nullopt;
  mask >>= static_cast<std::size_t>(word % kMaskWords) * kWordBits;
  return static_cast<std::int64_t>((mask & CpuMask(~0ULL)).to_ullong());
}

/// The counts of one location, in the order of the fields' names.
constexpr std::array kLocationCounts{
    &LocationErrors::corrected_volatile, &LocationErrors::uncorrected_volatile,
    &LocationErrors::corrected_aggregate, &LocationErrors::uncorrected_aggregate};

/// `argument` is NVML's number of the location times four, plus a position in `kLocationCounts`.
Number OfLocation(Entity e, int argument) {
  if (!e.gpu->sample.nvidia) return std::nullopt;
  const auto position = static_cast<std::size_t>(argument);
  for (const LocationErrors& errors : e.gpu->sample.nvidia->location_errors) {
    if (errors.location == position / kLocationCounts.size())
      return errors.*kLocationCounts[position % kLocationCounts.size()];
  }
  return std::nullopt;
}

/// `argument` is the counter times `kDcgmNumberedPorts`, plus the port.
Number OfNumberedPort(Entity e, int argument) {
  return PortCountOf(*e.gpu, static_cast<PortCounter>(argument / kDcgmNumberedPorts),
                     argument % kDcgmNumberedPorts);
}

Number OfOwnPort(Entity e, int counter) {
  return e.port ? PortCountOf(*e.gpu, static_cast<PortCounter>(counter), *e.port) : std::nullopt;
}

Number OfAllPorts(Entity e, int counter) {
  return PortCountSum(*e.gpu, static_cast<PortCounter>(counter));
}

Number PortState(Entity e, int /*argument*/) {
  return e.port ? Number(IsPortUp(*e.gpu, *e.port)) : std::nullopt;
}

std::string LibraryVersion(Entity e, int /*argument*/) {
  const auto found = std::ranges::find(e.node.drivers, e.gpu->vendor, &DriverStatus::vendor);
  return found == e.node.drivers.end() ? "" : found->library_version;
}

std::string VisibleDevices(Entity e, int /*argument*/) {
  if (!TraitsOf(e.gpu->vendor).uses_nvml) return "";
  const std::string& uuid = e.gpu->identity.uuid;
  if (e.partition) return fmt::format("MIG-{}/{}", uuid, e.partition->gpu_instance);
  return e[Metric::kPartitioningEnabled] == 1 ? "MIG-" + uuid : uuid;
}

// In the tables below, a name lacks its prefix "DCGM_FI_". An alias is the name since DCGM 4.6.

struct NumberRow {
  const char* name;
  const char* alias;
  const char* meaning;
  Number (*derive)(Entity, int);
  int argument = 0;
  double scale = 1;
};

constexpr NumberRow Row(const char* name, const char* alias, const char* meaning, Metric metric,
                        double scale = 1) {
  return {name, alias, meaning, OfMetric, static_cast<int>(metric), scale};
}
constexpr NumberRow Row(const char* name, const char* alias, const char* meaning, Property property,
                        double scale = 1) {
  return {name, alias, meaning, OfProperty, static_cast<int>(property), scale};
}
constexpr NumberRow Row(const char* name, const char* alias, const char* meaning,
                        PortCounter counter) {
  return {name, alias, meaning, OfAllPorts, static_cast<int>(counter)};
}

constexpr auto kNumbers = std::to_array<NumberRow>({
    {"DEV_CLOCK_THROTTLE_REASONS", "DEV_CLOCKS_EVENT_REASONS",
     "The throttle reasons as NVML's bit mask.", ClockEventMask},
    {"DEV_COMPUTE_MODE", "DEV_GPU_COMPUTE_MODE", "The compute mode, as NVML numbers it.",
     NvmlComputeMode},
    {"DEV_MINOR_NUMBER", "DEV_GPU_MINOR_NUMBER", "The N of /dev/nvidiaN.",
     [](Entity e, int) -> Number { return e.gpu->identity.minor; }},
    {"DEV_NVML_INDEX", "", "The GPU's index in NVML.",
     [](Entity e, int) -> Number { return e.gpu->ordinal; }},
    {"DEV_COUNT", "SYSTEM_GPU_QUANTITY", "The number of NVIDIA GPUs that gpuward reports.",
     [](Entity e, int) -> Number {
       return std::ranges::count_if(
           e.node.gpus, [&](const Gpu& gpu) { return gpu.vendor == e.gpu->vendor && gpu.index; });
     }},
    {"CUDA_DRIVER_VERSION", "", "The newest CUDA that the driver supports. 12040 is 12.4.",
     [](Entity e, int) { return Combine(AttributeOf(*e.gpu, "cuda_version"), '.', 10, 1000, 10); }},
    {"DEV_CUDA_COMPUTE_CAPABILITY", "CUDA_GPU_COMPUTE_CAPABILITY",
     "The compute capability, as 65536 times the major number plus the minor number.",
     [](Entity e, int) {
       return Combine(AttributeOf(*e.gpu, "compute_capability"), '.', 10, 0x10000, 1);
     }},
    {"DEV_PCI_COMBINED_ID", "", "65536 times the PCI device ID, plus the vendor ID.",
     [](Entity e, int) { return Combine(e.gpu->identity.pci_id, ':', 16, 1, 0x10000); }},
    Row("DEV_PCI_SUBSYS_ID", "", "The PCI subsystem ID.", Property::kPciSubsystemId),
    {"DEV_MIG_MAX_SLICES", "", "The GPU's MIG slices, or 0 if MIG is off.", MigSlices},
    Row("DEV_CC_MODE", "", "1 if confidential computing is on.", Property::kConfidentialComputing),
    Row("DEV_VIRTUAL_MODE", "DEV_GPU_VIRTUAL_MODE",
        "The virtualization mode: 0 none, 1 pass-through, 2 vGPU, 3 vGPU host, 4 vSGA host.",
        Property::kVirtualizationMode),
    {"DEV_VGPU_UTILIZATIONS", "DEV_VGPU_UTIL_INFO",
     "A binary record in DCGM. It is accepted, and has no series.", nullptr},
    {"DEV_GPM_SUPPORT", "", "1 if the GPU has the profiling fields.", HasPerformanceMonitoring},
    {"DEV_INFOROM_CONFIG_VALID", "DEV_INFOROM_VALID", "1 if the InfoROM's checksum is right.",
     [](Entity e, int) {
       const Reading& corrupt = e[Metric::kInforomCorrupt];
       return corrupt ? Number(1 - *corrupt) : std::nullopt;
     }},
    {"DEV_BAR1_FREE", "", "The part of BAR1 that is not in use, in MiB.",
     [](Entity e, int) { return Difference(e, Metric::kBar1Total, Metric::kBar1Used); }, 0,
     kPerMebibyte},
    Row("DEV_APP_SM_CLOCK", "", "The core clock that is set for applications, in MHz.",
        Property::kApplicationCoreClock, 1e-6),
    Row("DEV_APP_MEM_CLOCK", "", "The memory clock that is set for applications, in MHz.",
        Property::kApplicationMemoryClock, 1e-6),
    Row("DEV_MAX_VIDEO_CLOCK", "", "The highest video clock, in MHz.", Property::kMaxVideoClock,
        1e-6),
    Row("DEV_AUTOBOOST", "DEV_CLOCKS_AUTOBOOST_MODE",
        "1 if auto boost is on. Only old GPUs have the setting.", Property::kAutoBoost),
    Row("DEV_GPU_MAX_OP_TEMP", "DEV_GPU_MAX_OP_TEMP_CELSIUS",
        "The GPU's highest operating temperature, in degrees Celsius.",
        Property::kMaxOperatingTemperature),
    Row("DEV_MEM_MAX_OP_TEMP", "DEV_MEMORY_MAX_OP_TEMP_CELSIUS",
        "The memory's highest operating temperature, in degrees Celsius.",
        Property::kMaxMemoryTemperature),
    Row("DEV_PWR_SMOOTHING_ENABLED", "", "1 if power smoothing is on.", Property::kPowerSmoothing),
    Row("DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP_NS", "",
        "How long the power limit has lowered the clocks, in nanoseconds.", Metric::kThrottledPower,
        1e9),
    Row("DEV_CLOCKS_EVENT_REASON_SYNC_BOOST_NS", "",
        "How long a sync-boost group has lowered the clocks, in nanoseconds.",
        Metric::kThrottledSyncBoost, 1e9),
    Row("DEV_PCIE_TX_THROUGHPUT", "", "The rate of sending over PCIe, in KiB per second.",
        Metric::kPcieTx, 1.0 / 1024),
    Row("DEV_PCIE_RX_THROUGHPUT", "", "The rate of receiving over PCIe, in KiB per second.",
        Metric::kPcieRx, 1.0 / 1024),
    {"DEV_FABRIC_MANAGER_STATUS", "",
     "The fabric's state: 0 no fabric, 1 not started, 2 starting, 3 ready, 4 failed.",
     FabricStatus},
    Row("DEV_FABRIC_CLIQUE_ID", "", "The GPU's clique in the fabric.", Property::kFabricClique),
    Row("DEV_PLATFORM_CHASSIS_SLOT_NUMBER", "", "The slot in the rack.", Property::kSlotNumber),
    Row("DEV_PLATFORM_TRAY_INDEX", "", "The tray in the rack.", Property::kTrayIndex),
    Row("DEV_PLATFORM_HOST_ID", "", "The node's number in its slot.", Property::kHostId),
    Row("DEV_PLATFORM_PEER_TYPE", "", "NVML's code for what the links lead to.",
        Property::kPeerType),
    Row("DEV_PLATFORM_MODULE_ID", "", "The GPU's position on its board.", Property::kModuleId),
    {"DEV_P2P_NVLINK_STATUS", "DEV_NVLINK_P2P_STATUS",
     "A mask in which bit N is set if NVLinks lead to GPU N.", LinkedGpus},
    // DCGM calls these fields counters, but their values are rates.
    {"DEV_NVLINK_BANDWIDTH_TOTAL", "DEV_NVLINK_THROUGHPUT_TOTAL",
     "The rate of NVLink traffic in both directions, in thousands of KiB per second.", LinkRate, 0,
     kPerLinkUnit},
    Row("DEV_NVLINK_TX_BANDWIDTH_TOTAL", "DEV_NVLINK_TX_THROUGHPUT_TOTAL",
        "The rate of sending over NVLink, in thousands of KiB per second.", Metric::kLinkTx,
        kPerLinkUnit),
    Row("DEV_NVLINK_RX_BANDWIDTH_TOTAL", "DEV_NVLINK_RX_THROUGHPUT_TOTAL",
        "The rate of receiving over NVLink, in thousands of KiB per second.", Metric::kLinkRx,
        kPerLinkUnit),
    Row("DEV_NVLINK_ERROR_DL_CRC", "DEV_NVLINK_CRC_ERROR_TOTAL", "CRC errors on all NVLinks.",
        Metric::kLinkCrcFlitErrors),
    Row("DEV_NVLINK_ERROR_DL_RECOVERY", "DEV_NVLINK_RECOVERY_TOTAL", "Recoveries of all NVLinks.",
        Metric::kLinkRecoveryErrors),
    Row("DEV_NVLINK_ERROR_DL_REPLAY", "DEV_NVLINK_REPLAY_TOTAL", "Replays on all NVLinks.",
        Metric::kLinkReplayErrors),
    Row("DEV_NVLINK_COUNT_TX_BYTES", "DEV_NVLINK_TX_BYTES_TOTAL",
        "The bytes of data that all NVLinks have sent.", PortCounter::kSentBytes),
    Row("DEV_NVLINK_COUNT_RX_BYTES", "DEV_NVLINK_RX_BYTES_TOTAL",
        "The bytes of data that all NVLinks have received.", PortCounter::kReceivedBytes),
    Row("DEV_NVLINK_COUNT_RX_MALFORMED_PACKET_ERRORS", "DEV_NVLINK_RX_PACKET_MALFORMED_TOTAL",
        "Malformed packets on all links of NVLink 5.", PortCounter::kMalformedPackets),
    Row("DEV_NVLINK_COUNT_RX_BUFFER_OVERRUN_ERRORS", "DEV_NVLINK_RX_PACKET_DROPPED_TOTAL",
        "Packets that were dropped for lack of room, on all links of NVLink 5.",
        PortCounter::kBufferOverruns),
    Row("DEV_NVLINK_COUNT_RX_REMOTE_ERRORS", "DEV_NVLINK_RX_REMOTE_ERROR_TOTAL",
        "Packets that the sender marked as bad, on all links of NVLink 5.",
        PortCounter::kRemoteErrors),
    Row("DEV_NVLINK_COUNT_RX_GENERAL_ERRORS", "DEV_NVLINK_RX_GENERAL_ERROR_TOTAL",
        "Packets with a wrong header, on all links of NVLink 5.", PortCounter::kGeneralErrors),
    {"DEV_NVLINK_COUNT_LINK_RECOVERY_SUCCESSFUL_EVENTS", "DEV_NVLINK_RECOVERY_SUCCESSFUL_TOTAL",
     "Recoveries that succeeded, on all links of NVLink 5.",
     [](Entity e,
        int) { return Difference(e, Metric::kLinkRecoveries, Metric::kLinkFailedRecoveries); }},
});

struct TextRow {
  const char* name;
  const char* alias;
  const char* meaning;
  const char* attribute;  ///< The key of the GPU's attribute, or null if `text` gives the value.
  std::string (*text)(Entity, int) = nullptr;
};

constexpr auto kTexts = std::to_array<TextRow>({
    {"DRIVER_VERSION", "SYSTEM_DRIVER_VERSION", "Driver version.", nullptr,
     [](Entity e, int) { return std::string(DriverVersionOf(e.node, e.gpu->vendor)); }},
    {"NVML_VERSION", "SYSTEM_NVML_VERSION", "NVML version.", nullptr, LibraryVersion},
    {"PROCESS_NAME", "SYSTEM_PROCESS_NAME",
     "The program that collects the fields, and not a process on the GPU.", nullptr,
     [](Entity, int) { return std::string("gpuward-agent"); }},
    {"DEV_NAME", "DEV_GPU_NAME", "Model name.", nullptr,
     [](Entity e, int) { return e.gpu->identity.name; }},
    {"DEV_UUID", "DEV_GPU_UUID", "UUID.", nullptr,
     [](Entity e, int) { return e.gpu->identity.uuid; }},
    {"DEV_PCI_BUSID", "DEV_PCI_BUS_ID", "PCI address.", nullptr,
     [](Entity e, int) { return NvmlBusId(e.gpu->identity.pci_address); }},
    {"DEV_CUDA_VISIBLE_DEVICES_STR", "CUDA_GPU_VISIBLE_DEVICES",
     "The device's name in CUDA_VISIBLE_DEVICES.", nullptr, VisibleDevices},
    {"DEV_BRAND", "DEV_GPU_BRAND", "Brand.", "brand"},
    {"DEV_SERIAL", "DEV_BOARD_SERIAL", "Serial number.", "serial"},
    {"DEV_VBIOS_VERSION", "", "VBIOS version.", "vbios_version"},
    {"DEV_INFOROM_IMAGE_VER", "DEV_INFOROM_IMAGE_VERSION", "The version of the whole InfoROM.",
     "inforom_firmware_version"},
    {"DEV_OEM_INFOROM_VER", "DEV_INFOROM_OEM_VERSION", "The version of the InfoROM's OEM object.",
     kInforomOemVersionKey},
    {"DEV_ECC_INFOROM_VER", "DEV_INFOROM_ECC_VERSION", "The version of the InfoROM's ECC object.",
     kInforomEccVersionKey},
    {"DEV_POWER_INFOROM_VER", "DEV_INFOROM_POWER_VERSION",
     "The version of the InfoROM's power object, which an H100 lacks.", kInforomPowerVersionKey},
    {"DEV_FABRIC_CLUSTER_UUID", "", "The UUID of the fabric's cluster.", kFabricClusterKey},
    {"DEV_PLATFORM_INFINIBAND_GUID", "", "The GPU's GUID in the fabric.", kFabricGuidKey},
    {"DEV_PLATFORM_CHASSIS_SERIAL_NUMBER", "", "The serial number of the rack's chassis.",
     kChassisSerialKey},
});

std::string OfAttribute(Entity e, int row) {
  return std::string(AttributeOf(*e.gpu, kTexts[static_cast<std::size_t>(row)].attribute));
}

/// A counter of which DCGM has a field for each port of a GPU, and one field for a port as an
/// entity. `name` and `alias` are the parts of the fields' names that follow "DEV_NVLINK_".
struct PortRow {
  const char* name;
  const char* alias;
  const char* suffix;
  const char* meaning;
  PortCounter counter;
  double scale = 1;
};

constexpr auto kPortRows = std::to_array<PortRow>({
    {"CRC_FLIT_ERROR_COUNT", "CRC_FLIT_ERROR", "_TOTAL",
     "CRC errors in the flow control of one NVLink.", PortCounter::kCrcFlitErrors},
    {"CRC_DATA_ERROR_COUNT", "CRC_DATA_ERROR", "_TOTAL", "CRC errors in the data of one NVLink.",
     PortCounter::kCrcDataErrors},
    {"REPLAY_ERROR_COUNT", "REPLAY_ERROR", "_TOTAL", "Replays on one NVLink.",
     PortCounter::kReplayErrors},
    {"RECOVERY_ERROR_COUNT", "RECOVERY_ERROR", "_TOTAL", "Recoveries of one NVLink.",
     PortCounter::kRecoveryErrors},
    {"BANDWIDTH", "THROUGHPUT", "",
     "The rate of one NVLink's traffic in both directions, in thousands of KiB per second.",
     PortCounter::kBytesPerSecond, kPerLinkUnit},
    {"TX_BANDWIDTH", "TX_THROUGHPUT", "",
     "The rate of sending over one NVLink, in thousands of KiB per second.",
     PortCounter::kSentBytesPerSecond, kPerLinkUnit},
    {"RX_BANDWIDTH", "RX_THROUGHPUT", "",
     "The rate of receiving over one NVLink, in thousands of KiB per second.",
     PortCounter::kReceivedBytesPerSecond, kPerLinkUnit},
});

struct LocationRow {
  const char* name;
  int location;  ///< nvmlMemoryLocation_t.
  const char* meaning;
};

constexpr auto kLocations = std::to_array<LocationRow>({
    {"L1", 0, "ECC errors in the L1 cache of a GPU before Turing."},
    {"L2", 1, "ECC errors in the L2 cache of a GPU before Turing."},
    {"REG", 3, "ECC errors in the registers of a GPU before Turing."},
    {"TEX", 4, "ECC errors in the texture memory of a GPU before Turing."},
    {"SHM", 5, "ECC errors in the shared memory of a GPU before Turing."},
    {"CBU", 6, "ECC errors in the convergence barrier unit of a GPU before Turing."},
});

/// Returns the whole name, which lasts until the program ends. An empty name stays empty.
std::string_view WithPrefix(std::string_view name) {
  static std::deque<std::string> names;
  return name.empty() ? "" : std::string_view(names.emplace_back("DCGM_FI_").append(name));
}

DcgmField FieldOf(const NumberRow& row) {
  return {.dcgm = {WithPrefix(row.name), WithPrefix(row.alias), row.scale},
          .meaning = row.meaning,
          .derive = row.derive,
          .argument = row.argument};
}

void AddCatalogueFields(std::vector<DcgmField>& fields) {
  for (const MetricInfo& metric : Catalogue()) {
    if (metric.dcgm.name.empty()) continue;
    DcgmField& field = fields.emplace_back(DcgmField{metric.dcgm, metric.meaning, &metric});
    if (metric.id == Metric::kVgpuLicensed) field.derive = VgpuLicensed;
    if (metric.id != Metric::kLastXid) continue;
    field.derive = XidCode;
    field.meaning = "The last Xid, unless a worse one is still in force.";
  }
}

void AddAffinityFields(std::vector<DcgmField>& fields) {
  for (int word = 0; word < 2 * kMaskWords; ++word) {
    const bool cpus = word < kMaskWords;
    const auto name = [&](std::string_view kind) {
      return WithPrefix(fmt::format("DEV_{}_AFFINITY_{}", kind, word % kMaskWords));
    };
    // A double cannot hold every mask, so the text is made from the whole number.
    fields.push_back({.dcgm = {name(cpus ? "CPU" : "MEM"), cpus ? "" : name("MEMORY")},
                      .meaning = cpus ? "64 bits of the mask of the nearest CPUs."
                                      : "64 bits of the mask of the nearest NUMA nodes.",
                      .derive = [](Entity e, int at) { return Number(AffinityWord(e, at)); },
                      .text =
                          [](Entity e, int at) {
                            const auto bits = AffinityWord(e, at);
                            return bits ? std::to_string(*bits) : "";
                          },
                      .argument = word});
  }
}

void AddLocationFields(std::vector<DcgmField>& fields) {
  for (const LocationRow& row : kLocations) {
    int argument = row.location * static_cast<int>(kLocationCounts.size());
    for (const char* count : {"SBE_VOL", "DBE_VOL", "SBE_AGG", "DBE_AGG"}) {
      const std::string name = fmt::format("DEV_ECC_{}_{}", count, row.name);
      fields.push_back(FieldOf({name.c_str(), "", row.meaning, OfLocation, argument++}));
    }
  }
}

void AddPortFields(std::vector<DcgmField>& fields) {
  for (const PortRow& row : kPortRows) {
    for (int port = 0; port < kDcgmNumberedPorts; ++port) {
      const std::string name = fmt::format("DEV_NVLINK_{}_L{}", row.name, port);
      const std::string alias = fmt::format("DEV_NVLINK_{}_L{}{}", row.alias, port, row.suffix);
      fields.push_back(
          FieldOf({name.c_str(), alias.c_str(), row.meaning, OfNumberedPort,
                   static_cast<int>(row.counter) * kDcgmNumberedPorts + port, row.scale}));
    }
  }
  const auto add = [&](const NumberRow& row) {
    fields.emplace_back(FieldOf(row)).level = DcgmLevel::kPort;
  };
  add({"DEV_NVLINK_GET_STATE", "", "1 if the NVLink is up.", PortState});
  for (const PortRow& row : kPortRows) {
    const std::string name = fmt::format("DEV_NVLINK_{}_PER_LINK{}", row.alias, row.suffix);
    add({name.c_str(), "", row.meaning, OfOwnPort, static_cast<int>(row.counter), row.scale});
  }
}

}  // namespace

std::vector<DcgmField> MakeDcgmFields() {
  std::vector<DcgmField> fields;
  AddCatalogueFields(fields);
  fields.push_back({.dcgm = {"DCGM_FI_DEV_FB_USED_PERCENT", "DCGM_FI_DEV_FB_USED_RATIO", 1, true},
                    .meaning = "Share of the usable memory that is allocated, from 0 to 1.",
                    .derive = MemoryUsedShare});
  for (const NumberRow& row : kNumbers) fields.push_back(FieldOf(row));
  AddPortFields(fields);
  AddLocationFields(fields);
  AddAffinityFields(fields);
  for (int position = 0; const TextRow& row : kTexts) {
    fields.push_back({.dcgm = {WithPrefix(row.name), WithPrefix(row.alias)},
                      .meaning = row.meaning,
                      .text = row.attribute ? OfAttribute : row.text,
                      .argument = position++});
  }
  const auto add = [&](std::string_view name, std::string_view meaning) {
    fields.push_back({.dcgm = {name}, .meaning = meaning, .level = DcgmLevel::kExporter});
  };
  add(kDcgmXidCount, "How often each Xid came in the last 5 minutes.");
  add(kDcgmClockEventCount,
      "How many samples of the last 5 minutes had each throttle reason. One is taken every 30 s.");
  add(kDcgmHealthStatus, "The health of each system: 0 healthy, 10 warning, 20 failure.");
  add(kDcgmPeerStatus, "0 if NVLinks lead to the other GPU, and 5 if none do.");
  return fields;
}

}  // namespace gpuward
