// The types and constants of NVML's ABI that gpuward uses. abi_test.cc checks each of them against
// NVIDIA's own header. NVML is the NVIDIA Management Library. GPM is its GPU Performance
// Monitoring, which measures how active each part of a GPU is. MIG is Multi-Instance GPU.
#pragma once

#include <array>

namespace gpuward::nvml {

using Uint64 = unsigned long long;

struct DeviceObject;
struct EventSetObject;
struct GpmSampleObject;
struct GpuInstanceObject;
struct ComputeInstanceObject;
/// nvmlDevice_t: a handle to a GPU or a MIG instance.
using Device = DeviceObject*;
/// nvmlEventSet_t: a handle to a queue of events, such as Xids.
using EventSet = EventSetObject*;
/// nvmlGpmSample_t: a handle to one reading of the GPM counters.
using GpmSample = GpmSampleObject*;
/// nvmlGpuInstance_t: a handle to a MIG GPU instance, which has memory of its own.
using GpuInstance = GpuInstanceObject*;
/// nvmlComputeInstance_t: a handle to a share of a GPU instance's multiprocessors.
using ComputeInstance = ComputeInstanceObject*;

/// nvmlReturn_t: the status that every function returns.
enum class Return : unsigned {
  kSuccess = 0,
  kUninitialized = 1,
  kInvalidArgument = 2,
  kNotSupported = 3,
  kNoPermission = 4,
  kNotFound = 6,
  kInsufficientSize = 7,
  kInsufficientPower = 8,
  kDriverNotLoaded = 9,
  kTimeout = 10,
  kFunctionNotFound = 13,
  kCorruptedInforom = 14,
  kGpuIsLost = 15,
  kResetRequired = 16,
  kOperatingSystem = 17,
  kVersionMismatch = 18,
  kInUse = 19,
  kNoData = 21,
  kVgpuEccNotSupported = 22,
  kInsufficientResources = 23,
  kArgumentVersionMismatch = 25,
  kDeprecated = 26,
  kNotReady = 27,
  kGpuNotFound = 28,
  kUnknown = 999,
};

/// nvmlBrandType_t: the GPU's product line.
enum class Brand : unsigned { kUnknown = 0, kTesla = 2, kGeForce = 5, kNvidia = 14 };
/// nvmlClockType_t: which clock to read. SM means streaming multiprocessor.
enum class Clock : unsigned { kGraphics = 0, kSm = 1, kMemory = 2, kVideo = 3 };
/// nvmlComputeMode_t: how many processes may use the GPU at once.
enum class ComputeMode : unsigned {
  kDefault = 0,
  kExclusiveThread = 1,
  kProhibited = 2,
  kExclusiveProcess = 3,
};
/// nvmlDriverModel_t: the driver's mode on Windows. gpuward uses none of its values.
enum class DriverModel : unsigned {};
/// nvmlEccCounterType_t: whether errors count from the driver's loading, or over the GPU's life.
enum class EccCounter : unsigned { kVolatile = 0, kAggregate = 1 };
/// nvmlMemoryErrorType_t: whether ECC could correct a memory error.
enum class EccError : unsigned { kCorrected = 0, kUncorrected = 1 };
/// nvmlEnableState_t: whether a feature is on.
enum class Enabled : unsigned { kNo = 0, kYes = 1 };
/// nvmlGpuFabricState_t: how far the GPU has got in joining the fabric of NVSwitches.
using FabricState = unsigned char;
/// nvmlIntNvLinkDeviceType_t: the device at the far end of an NVLink.
enum class LinkPeer : unsigned { kGpu = 0, kSwitch = 2 };
/// nvmlMemoryLocation_t: the GPU's main memory (DRAM), or the memory on its chip (SRAM). GPUs
/// before Turing count the errors of each kind of on-chip memory separately.
enum class MemoryLocation : unsigned {
  kL1Cache = 0,
  kL2Cache = 1,
  kDram = 2,
  kRegisterFile = 3,
  kTexture = 4,
  kTextureShared = 5,
  kCbu = 6,
  kSram = 7,
};
/// nvmlInforomObject_t: a part of the InfoROM, which has a version of its own.
enum class InforomObject : unsigned { kOem = 0, kEcc = 1, kPower = 2 };
/// nvmlPageRetirementCause_t: which kind of ECC error made the driver retire a page.
enum class RetirementCause : unsigned { kCorrected = 0, kUncorrected = 1 };
/// nvmlGpuVirtualizationMode_t, nvmlHostVgpuMode_t and nvmlGpuOperationMode_t. gpuward only passes
/// their numbers on.
enum class VirtualizationMode : unsigned {};
enum class HostVgpuMode : unsigned {};
enum class OperationMode : unsigned {};
/// nvmlPcieUtilCounter_t: the direction of PCIe traffic, from the GPU (Tx) or to it (Rx).
enum class PcieCounter : unsigned { kTx = 0, kRx = 1 };
/// nvmlPstates_t: the performance state, from P0 to P15.
enum class PerformanceState : unsigned { kFastest = 0, kSlowest = 15, kUnknown = 32 };
/// nvmlPerfPolicyType_t: a cause of lowered clocks, for which `ViolationTime` can be read.
enum class Policy : unsigned {
  kPower = 0,
  kThermal = 1,
  kSyncBoost = 2,
  kBoardLimit = 3,
  kLowUtilization = 4,
  kReliability = 5,
};
/// nvmlSamplingType_t: which of the driver's sample buffers to read.
enum class SampleKind : unsigned { kUtilization = 1 };
/// nvmlTemperatureSensors_t: which temperature sensor to read.
enum class Sensor : unsigned { kGpu = 0 };
/// nvmlTemperatureThresholds_t: which temperature limit to read.
enum class Threshold : unsigned {
  kShutdown = 0,
  kSlowdown = 1,
  kMaxMemory = 2,
  kMaxOperating = 3,
  kMinTarget = 4,
  kTarget = 5,
  kMaxTarget = 6,
};
/// nvmlGpuTopologyLevel_t: what lies between two GPUs on PCIe.
enum class TopologyLevel : unsigned {
  kInternal = 0,     ///< The GPUs are on one board.
  kSingle = 10,      ///< One PCIe switch.
  kMultiple = 20,    ///< Several PCIe switches, but no host bridge.
  kHostBridge = 30,  ///< One host bridge.
  kNode = 40,        ///< Several host bridges of one NUMA node.
  kSystem = 50,      ///< The link between NUMA nodes.
};
/// nvmlValueType_t: which member of a `Value` is set.
enum class ValueType : unsigned {
  kDouble = 0,
  kUnsignedInt = 1,
  kUnsignedLong = 2,
  kUnsignedLongLong = 3,
  kSignedLongLong = 4,
  kSignedInt = 5,
  kUnsignedShort = 6,
};

/// NVML_FI_*: the values that `DeviceGetFieldValues` can read, many in one call.
enum class Field : unsigned {
  kRetiredSingleBit = 29,
  kRetiredDoubleBit = 30,
  kRetiredPending = 31,
  kLinkCrcFlitErrorsOfPort0 = 32,
  kLinkCrcFlitErrors = 38,
  kLinkCrcDataErrorsOfPort0 = 39,
  kLinkCrcDataErrors = 45,
  kLinkReplayErrorsOfPort0 = 46,
  kLinkReplayErrors = 52,
  kLinkRecoveryErrorsOfPort0 = 53,
  kLinkRecoveryErrors = 59,
  kPowerTime = 74,
  kSyncBoostTime = 76,
  kBoardLimitTime = 77,
  kLowUtilizationTime = 78,
  kReliabilityTime = 79,
  kMemoryTemperature = 82,
  kCommonLinkSpeed = 90,
  kPcieReplayRollovers = 95,
  kLinkCrcFlitErrorsOfPort6 = 96,
  kLinkCrcDataErrorsOfPort6 = 102,
  kLinkReplayErrorsOfPort6 = 108,
  kLinkRecoveryErrorsOfPort6 = 114,
  kLinkTxKibibytes = 138,
  kLinkRxKibibytes = 139,
  kRemappedCorrectable = 142,
  kRemappedUncorrectable = 143,
  kRemappedPending = 144,
  kRemappedFailure = 145,
  kPortReplayErrors = 161,
  kPortRecoveryErrors = 162,
  kPortCrcErrors = 163,
  kLinkSpeed = 164,
  kLinkState = 165,
  kAveragePower = 185,
  kInstantPower = 186,
  kMinPowerLimit = 187,
  kMaxPowerLimit = 188,
  kDefaultPowerLimit = 189,
  kPowerLimit = 190,
  kRequestedPowerLimit = 192,
  kShutdownMargin = 193,
  kSlowdownMargin = 194,
  kMaxMemoryMargin = 195,
  kMaxOperatingMargin = 196,
  kLinkMalformedPackets = 206,
  kLinkBufferOverruns = 207,
  kLinkReceiveErrors = 208,
  kLinkRemoteErrors = 209,
  kLinkGeneralErrors = 210,
  kLinkIntegrityErrors = 211,
  kLinkFailedRecoveries = 214,
  kLinkRecoveries = 215,
  kLinkBitErrorRatio = 220,
  kLinkSymbolErrors = 221,
  kOutboundAtomics = 228,
  kInboundAtomics = 229,
  kRecoveryAction = 230,
  kPowerSmoothing = 251,
  kThermalTime = 269,
  kHardwareThermalTime = 270,
  kPowerBrakeTime = 271,
  kPeakPowerMultiplier = 274,
};

/// nvmlGpmMetricId_t: the metrics that GPM computes.
enum class GpmMetricId : unsigned {
  kGraphics = 1,
  kSm = 2,
  kSmOccupancy = 3,
  kInteger = 4,
  kAnyTensor = 5,
  kDfmaTensor = 6,
  kHmmaTensor = 7,
  kImmaTensor = 9,
  kDram = 10,
  kFp64 = 11,
  kFp32 = 12,
  kFp16 = 13,
  kPcieTx = 20,
  kPcieRx = 21,
  kLinkRx = 60,
  kLinkTx = 61,
};

/// The bits of the mask that says why the clocks are lowered (nvmlClocksEventReason*).
inline constexpr Uint64 kClocksIdle = 0x1;
inline constexpr Uint64 kClocksSetting = 0x2;
inline constexpr Uint64 kClocksPowerCap = 0x4;
inline constexpr Uint64 kClocksHardwareSlowdown = 0x8;
inline constexpr Uint64 kClocksSyncBoost = 0x10;
inline constexpr Uint64 kClocksThermal = 0x20;
inline constexpr Uint64 kClocksHardwareThermal = 0x40;
inline constexpr Uint64 kClocksPowerBrake = 0x80;
inline constexpr Uint64 kClocksDisplay = 0x100;

inline constexpr Uint64 kEventXid = 0x8;
/// Stands for a number that the driver does not know.
inline constexpr Uint64 kNotAvailable = ~Uint64{0};
/// The instance ID of a process or an event that is in no MIG instance.
inline constexpr unsigned kNoInstance = ~0U;
/// The `FieldValue::scope` that asks for the sum over all NVLinks.
inline constexpr unsigned kAllLinks = ~0U;
/// The values of `FieldValue::scope` that ask for the power of a part other than the GPU.
inline constexpr unsigned kModulePowerScope = 1;
inline constexpr unsigned kMemoryPowerScope = 2;
/// Newer drivers have this many. An older driver rejects the number of a link beyond its own limit.
inline constexpr unsigned kMaxLinks = 36;
/// The values of `Field::kLinkState`. A sleeping link saves power, and wakes when it is needed.
inline constexpr unsigned kLinkInactive = 0;
inline constexpr unsigned kLinkActive = 1;
inline constexpr unsigned kLinkAsleep = 2;
/// `Field::kLinkBitErrorRatio` packs a mantissa and a negative decimal exponent into one number.
inline constexpr unsigned kRatioMantissaShift = 8;
inline constexpr unsigned kRatioMantissaMask = 0xF;
inline constexpr unsigned kRatioExponentMask = 0xFF;
inline constexpr FabricState kNoFabric = 0;
inline constexpr FabricState kFabricCompleted = 3;
/// Asks for a GPU's memory affinity by NUMA node, and not by CPU socket.
inline constexpr unsigned kNumaNodeScope = 0;
/// The engine profile in which the compute instances of a GPU instance share its copy, video and
/// other engines. It is NVML_COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED.
inline constexpr unsigned kSharedEngines = 0;
inline constexpr unsigned kTextBufferBytes = 96;
inline constexpr unsigned kGpmVersion = 1;
inline constexpr unsigned kMaxGpmMetrics = 333;

/// Returns the value for the first member of a versioned struct.
template <typename Struct>
constexpr unsigned VersionWord(unsigned version) {
  return static_cast<unsigned>(sizeof(Struct)) | version << 24;
}

/// nvmlPciInfo_t: a device's PCI address and IDs.
struct PciInfo {
  std::array<char, 16> bus_id_legacy;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned pci_device_id;  ///< The high half is the device ID, and the low half is the vendor ID.
  unsigned pci_subsystem_id;
  std::array<char, 32> bus_id;
};

/// nvmlUtilization_t: the percentage of time for which the GPU, and its memory, were busy.
struct Utilization {
  unsigned gpu;
  unsigned memory;
};

/// nvmlMemory_t: the GPU's memory in bytes. `used` includes what the driver reserves.
struct Memory {
  Uint64 total;
  Uint64 free;
  Uint64 used;
};

/// nvmlMemory_v2_t: the GPU's memory in bytes, with what the driver reserves counted separately.
struct MemoryV2 {
  unsigned version;
  Uint64 total;
  Uint64 reserved;
  Uint64 free;
  Uint64 used;
};

/// nvmlBAR1Memory_t: the bytes of BAR1, the window through which PCIe devices reach GPU memory.
struct Bar1Memory {
  Uint64 total;
  Uint64 free;
  Uint64 used;
};

/// nvmlTemperature_t: one sensor's reading, in degrees Celsius.
struct Temperature {
  unsigned version;
  Sensor sensor;
  int temperature;
};

/// nvmlViolationTime_t: how long one `Policy` has lowered the clocks.
struct ViolationTime {
  Uint64 reference_time;
  Uint64 violation_time;  ///< In nanoseconds.
};

/// nvmlProcessInfo_v1_t: a process on the GPU, with its memory in bytes.
struct ProcessInfoV1 {
  unsigned pid;
  Uint64 used_memory;
};

/// nvmlProcessInfo_v2_t: a process on the GPU, with its memory in bytes and its MIG instance.
struct ProcessInfo {
  unsigned pid;
  Uint64 used_memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};

/// nvmlProcessUtilizationSample_t: one process's utilization, in percent.
struct ProcessSample {
  unsigned pid;
  Uint64 timestamp;
  unsigned sm;
  unsigned memory;
  unsigned encoder;
  unsigned decoder;
};

/// gpuward's names for a MIG instance's attributes.
inline constexpr const char* kMultiprocessorsKey = "multiprocessors";
inline constexpr std::array kSharedEngineKeys{"copy_engines", "decoders", "encoders",
                                              "jpeg_engines", "optical_flow_engines"};

/// nvmlDeviceAttributes_t: the hardware that a MIG instance has.
struct DeviceAttributes {
  unsigned multiprocessors;
  std::array<unsigned, 5> shared_engines;  ///< In the order of `kSharedEngineKeys`.
  unsigned gpu_instance_slices;
  unsigned compute_instance_slices;
  Uint64 memory_mebibytes;
};

/// nvmlValue_t: a number of any `ValueType`.
union Value {
  Uint64 u64;
  double real;
  long long i64;
  unsigned u32;
  int i32;
  unsigned short u16;
};

/// nvmlSample_t: one entry of a sample buffer.
struct TimedValue {
  Uint64 timestamp;  ///< In microseconds.
  Value value;
};

/// nvmlFieldValue_t: a request for one `Field`, into which NVML writes the answer.
struct FieldValue {
  Field field;
  unsigned scope;  ///< Which part of the GPU to read, such as the number of an NVLink.
  long long timestamp;
  long long latency;
  ValueType type;
  Return status;
  Value value;
};

/// nvmlGpmSupport_t: whether a GPU has GPM.
struct GpmSupport {
  unsigned version;
  unsigned supported;
};

/// nvmlGpmMetric_t: a request for one GPM metric, into which NVML writes the answer.
struct GpmMetric {
  GpmMetricId id;
  Return status;
  double value;
  std::array<char*, 3> names;  ///< The metric's short name, long name and unit.
};

/// nvmlGpmMetricsGet_t: a request to compute `count` metrics for the time between two samples.
struct GpmMetrics {
  unsigned version;
  unsigned count;
  GpmSample earlier;
  GpmSample later;
  std::array<GpmMetric, kMaxGpmMetrics> metrics;
};

/// nvmlEventData_t: one event. For `kEventXid`, `data` is the Xid's code.
struct EventData {
  Device device;
  Uint64 type;
  Uint64 data;
  unsigned gpu_instance;
  unsigned compute_instance;
};

/// nvmlGpuInstanceProfileInfo_v2_t: a size of GPU instance that can be created.
struct GpuInstanceProfile {
  unsigned version;
  unsigned id;
  unsigned peer_to_peer;
  unsigned slices;
  unsigned max;  ///< How many such instances fit on the GPU.
  unsigned multiprocessors;
  std::array<unsigned, 5> engines;
  Uint64 memory_mebibytes;
  std::array<char, kTextBufferBytes> name;
};

/// nvmlGpuInstanceInfo_t: a GPU instance that exists.
struct GpuInstanceInfo {
  Device device;
  unsigned id;
  unsigned profile;
  std::array<unsigned, 2> placement;  ///< The first memory slice, and the number of slices.
};

/// nvmlComputeInstanceProfileInfo_t: a size of compute instance that can be created.
struct ComputeInstanceProfile {
  unsigned id;
  unsigned slices;
  unsigned max;  ///< How many such instances fit in the GPU instance.
  unsigned multiprocessors;
  std::array<unsigned, 5> shared_engines;
};

/// nvmlGridLicensableFeature_t: one feature of a virtual GPU, and the state of its licence.
struct LicensableFeature {
  unsigned code;
  unsigned licensed;
  std::array<char, 128> licence;
  std::array<char, 128> product;
  unsigned enabled;
  std::array<unsigned, 4> expiry;  ///< The licence's expiry date, which gpuward does not read.
};

/// nvmlGridLicensableFeatures_t: all the features of a virtual GPU that need a licence.
struct LicensableFeatures {
  int supported;
  unsigned count;
  std::array<LicensableFeature, 3> features;
};

/// nvmlGpuFabricInfo_t: the GPU's place in the fabric of NVSwitches.
struct FabricInfoV1 {
  std::array<unsigned char, 16> cluster;
  Return status;  ///< It has a meaning only once `state` is `kFabricCompleted`.
  unsigned clique;
  FabricState state;
};

/// nvmlGpuFabricInfo_v2_t: `FabricInfoV1` with a mask of the fabric's faults.
struct FabricInfoV2 {
  unsigned version;
  std::array<unsigned char, 16> cluster;
  Return status;
  unsigned clique;
  FabricState state;
  unsigned health_mask;
};

/// nvmlGpuFabricInfo_v3_t: `FabricInfoV2` with the driver's verdict on the fabric.
struct FabricInfo {
  unsigned version;
  std::array<unsigned char, 16> cluster;
  Return status;
  unsigned clique;
  FabricState state;
  unsigned health_mask;
  unsigned char health_summary;  ///< 0 if the driver gives no verdict.
};

/// nvmlEccSramErrorStatus_v1_t: the errors in the memory on the GPU's chip. Parity protects some of
/// that memory, and an error-correcting code (SEC-DED) protects the rest.
struct SramErrors {
  unsigned version;
  Uint64 aggregate_parity;
  Uint64 aggregate_sec_ded;
  Uint64 aggregate_corrected;
  Uint64 volatile_parity;
  Uint64 volatile_sec_ded;
  Uint64 volatile_corrected;
  std::array<Uint64, 5> aggregate_by_unit;  ///< L2, SM, PCIe, microcontrollers and others.
  unsigned threshold_exceeded;
};

/// nvmlRepairStatus_v1_t: whether faulty parts are waiting to be replaced by spares.
struct RepairStatus {
  unsigned version;
  unsigned channel_pending;
  unsigned tpc_pending;  ///< A TPC is a pair of streaming multiprocessors.
};

/// nvmlUnrepairableMemoryStatus_v1_t: whether the GPU has faulty memory that it cannot replace.
struct UnrepairableMemory {
  unsigned found;
};

/// nvmlRowRemapperHistogramValues_t: the number of memory banks, by how many spare rows they have.
struct SpareRowHistogram {
  unsigned all;
  unsigned high;
  unsigned partial;
  unsigned low;
  unsigned none;
};

/// nvmlPciInfoExt_v1_t: a device's PCI address, IDs and class.
struct PciInfoExt {
  unsigned version;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned pci_device_id;
  unsigned pci_subsystem_id;
  unsigned base_class;
  unsigned sub_class;
  std::array<char, 32> bus_id;
};

/// nvmlMarginTemperature_v1_t: how many degrees are left before the GPU is too hot.
struct MarginTemperature {
  unsigned version;
  int margin;
};

/// nvmlPlatformInfo_v2_t: where the GPU is in a rack.
struct PlatformInfo {
  unsigned version;
  std::array<unsigned char, 16> guid;
  std::array<char, 16> chassis_serial;
  unsigned char slot;
  unsigned char tray;
  unsigned char host;
  unsigned char peer_type;
  unsigned char module;
};

/// nvmlPdi_v1_t: the number that is unique to the GPU's chip.
struct ChipId {
  unsigned version;
  Uint64 value;
};

/// nvmlFBCStats_t: the sessions that capture the frame buffer.
struct CaptureStats {
  unsigned sessions;
  unsigned frames_per_second;
  unsigned latency_microseconds;
};

/// nvmlDeviceAddressingMode_v1_t: how the GPU reaches the host's memory.
struct AddressingMode {
  unsigned version;
  unsigned value;
};

/// nvmlC2cModeInfo_v1_t: whether the chip-to-chip link to a Grace CPU is on.
struct C2cMode {
  unsigned enabled;
};

/// nvmlConfComputeSystemState_t: whether confidential computing is on.
struct ConfidentialComputing {
  unsigned environment;
  unsigned enabled;
  unsigned developer_mode;
};

/// nvmlDramEncryptionInfo_v1_t: whether the GPU's memory is encrypted.
struct DramEncryption {
  unsigned version;
  Enabled state;
};

/// nvmlDeviceCapabilities_v1_t: a mask of optional features.
struct Capabilities {
  unsigned version;
  unsigned mask;
};

}  // namespace gpuward::nvml
