// The types and constants of NVML's ABI that gpuward uses. abi_test.cc checks each of them against
// NVIDIA's own header.
#pragma once

#include <array>

namespace gpuward::nvml {

using Uint64 = unsigned long long;

struct DeviceObject;
struct EventSetObject;
struct GpmSampleObject;
struct GpuInstanceObject;
struct ComputeInstanceObject;
using Device = DeviceObject*;
using EventSet = EventSetObject*;
using GpmSample = GpmSampleObject*;
using GpuInstance = GpuInstanceObject*;
using ComputeInstance = ComputeInstanceObject*;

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

enum class Brand : unsigned { kUnknown = 0, kTesla = 2, kGeForce = 5, kNvidia = 14 };
enum class Clock : unsigned { kGraphics = 0, kSm = 1, kMemory = 2, kVideo = 3 };
enum class ComputeMode : unsigned {
  kDefault = 0,
  kExclusiveThread = 1,
  kProhibited = 2,
  kExclusiveProcess = 3,
};
enum class DriverModel : unsigned {};
enum class EccCounter : unsigned { kVolatile = 0, kAggregate = 1 };
enum class EccError : unsigned { kCorrected = 0, kUncorrected = 1 };
enum class Enabled : unsigned { kNo = 0, kYes = 1 };
enum class LinkPeer : unsigned { kGpu = 0, kSwitch = 2 };
enum class PcieCounter : unsigned { kTx = 0, kRx = 1 };
enum class PerformanceState : unsigned { kFastest = 0, kSlowest = 15, kUnknown = 32 };
enum class Policy : unsigned {
  kPower = 0,
  kThermal = 1,
  kSyncBoost = 2,
  kBoardLimit = 3,
  kLowUtilization = 4,
  kReliability = 5,
};
enum class Sensor : unsigned { kGpu = 0 };
enum class Threshold : unsigned { kShutdown = 0, kSlowdown = 1 };
enum class TopologyLevel : unsigned {
  kInternal = 0,
  kSingle = 10,
  kMultiple = 20,
  kHostBridge = 30,
  kNode = 40,
  kSystem = 50,
};
enum class ValueType : unsigned {
  kDouble = 0,
  kUnsignedInt = 1,
  kUnsignedLong = 2,
  kUnsignedLongLong = 3,
  kSignedLongLong = 4,
  kSignedInt = 5,
  kUnsignedShort = 6,
};

enum class Field : unsigned {
  kRetiredSingleBit = 29,
  kRetiredDoubleBit = 30,
  kRetiredPending = 31,
  kLinkCrcFlitErrors = 38,
  kLinkCrcDataErrors = 45,
  kLinkReplayErrors = 52,
  kLinkRecoveryErrors = 59,
  kPowerTime = 74,
  kSyncBoostTime = 76,
  kBoardLimitTime = 77,
  kLowUtilizationTime = 78,
  kReliabilityTime = 79,
  kMemoryTemperature = 82,
  kLinkTxKibibytes = 138,
  kLinkRxKibibytes = 139,
  kRemappedCorrectable = 142,
  kRemappedUncorrectable = 143,
  kRemappedPending = 144,
  kRemappedFailure = 145,
  kInstantPower = 186,
  kRecoveryAction = 230,
  kThermalTime = 269,
};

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
inline constexpr Uint64 kNotAvailable = ~Uint64{0};
inline constexpr unsigned kNoInstance = ~0U;
inline constexpr unsigned kAllLinks = ~0U;
inline constexpr unsigned kMaxLinks = 18;
inline constexpr unsigned kNumaNodeScope = 0;
inline constexpr unsigned kSharedEngines = 0;
inline constexpr unsigned kTextBufferBytes = 96;
inline constexpr unsigned kGpmVersion = 1;
inline constexpr unsigned kMaxGpmMetrics = 333;

/// Returns the value for the first member of a versioned struct.
template <typename Struct>
constexpr unsigned VersionWord(unsigned version) {
  return static_cast<unsigned>(sizeof(Struct)) | version << 24;
}

struct PciInfo {
  std::array<char, 16> bus_id_legacy;
  unsigned domain;
  unsigned bus;
  unsigned device;
  unsigned pci_device_id;  ///< The high half is the device ID, and the low half is the vendor ID.
  unsigned pci_subsystem_id;
  std::array<char, 32> bus_id;
};

struct Utilization {
  unsigned gpu;
  unsigned memory;
};

struct Memory {
  Uint64 total;
  Uint64 free;
  Uint64 used;
};

struct MemoryV2 {
  unsigned version;
  Uint64 total;
  Uint64 reserved;
  Uint64 free;
  Uint64 used;
};

struct Bar1Memory {
  Uint64 total;
  Uint64 free;
  Uint64 used;
};

struct Temperature {
  unsigned version;
  Sensor sensor;
  int temperature;
};

struct ViolationTime {
  Uint64 reference_time;
  Uint64 violation_time;
};

struct ProcessInfoV1 {
  unsigned pid;
  Uint64 used_memory;
};

struct ProcessInfo {
  unsigned pid;
  Uint64 used_memory;
  unsigned gpu_instance;
  unsigned compute_instance;
};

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

struct DeviceAttributes {
  unsigned multiprocessors;
  std::array<unsigned, 5> shared_engines;  ///< In the order of `kSharedEngineKeys`.
  unsigned gpu_instance_slices;
  unsigned compute_instance_slices;
  Uint64 memory_mebibytes;
};

union Value {
  Uint64 u64;
  double real;
  long long i64;
  unsigned u32;
  int i32;
  unsigned short u16;
};

struct FieldValue {
  Field field;
  unsigned scope;
  long long timestamp;
  long long latency;
  ValueType type;
  Return status;
  Value value;
};

struct GpmSupport {
  unsigned version;
  unsigned supported;
};

struct GpmMetric {
  GpmMetricId id;
  Return status;
  double value;
  std::array<char*, 3> names;
};

struct GpmMetrics {
  unsigned version;
  unsigned count;
  GpmSample earlier;
  GpmSample later;
  std::array<GpmMetric, kMaxGpmMetrics> metrics;
};

struct EventData {
  Device device;
  Uint64 type;
  Uint64 data;
  unsigned gpu_instance;
  unsigned compute_instance;
};

struct GpuInstanceProfile {
  unsigned version;
  unsigned id;
  unsigned peer_to_peer;
  unsigned slices;
  unsigned max;
  unsigned multiprocessors;
  std::array<unsigned, 5> engines;
  Uint64 memory_mebibytes;
  std::array<char, kTextBufferBytes> name;
};

struct GpuInstanceInfo {
  Device device;
  unsigned id;
  unsigned profile;
  std::array<unsigned, 2> placement;
};

struct ComputeInstanceProfile {
  unsigned id;
  unsigned slices;
  unsigned max;
  unsigned multiprocessors;
  std::array<unsigned, 5> shared_engines;
};

struct LicensableFeature {
  unsigned code;
  unsigned licensed;
  std::array<char, 128> licence;
  std::array<char, 128> product;
  unsigned enabled;
  std::array<unsigned, 4> expiry;
};

struct LicensableFeatures {
  int supported;
  unsigned count;
  std::array<LicensableFeature, 3> features;
};

}  // namespace gpuward::nvml
