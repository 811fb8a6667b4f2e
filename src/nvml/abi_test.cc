// Checks gpuward's declaration of NVML against NVIDIA's nvml.h.

#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include <cstddef>
#include <type_traits>
#include <utility>

#include <gtest/gtest.h>

#include "nvml/functions.h"

#pragma clang diagnostic ignored "-Wdeprecated-declarations"

namespace gpuward::nvml {
namespace {

/// Maps a type that gpuward declares to NVIDIA's type.
template <typename Ours>
struct Theirs : std::type_identity<Ours> {};
template <typename Ours>
struct Theirs<Ours*> : std::type_identity<typename Theirs<Ours>::type*> {};
template <typename... Ours>
struct Theirs<Return(Ours...)> : std::type_identity<nvmlReturn_t(typename Theirs<Ours>::type...)> {
};

#define SAME_TYPE(ours, theirs)                        \
  template <>                                          \
  struct Theirs<ours> : std::type_identity<theirs> {}; \
  static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs))

SAME_TYPE(Device, nvmlDevice_t);
SAME_TYPE(EventSet, nvmlEventSet_t);
SAME_TYPE(GpmSample, nvmlGpmSample_t);
SAME_TYPE(GpuInstance, nvmlGpuInstance_t);
SAME_TYPE(ComputeInstance, nvmlComputeInstance_t);
SAME_TYPE(Return, nvmlReturn_t);
SAME_TYPE(Brand, nvmlBrandType_t);
SAME_TYPE(Clock, nvmlClockType_t);
SAME_TYPE(ComputeMode, nvmlComputeMode_t);
SAME_TYPE(EccCounter, nvmlEccCounterType_t);
SAME_TYPE(EccError, nvmlMemoryErrorType_t);
SAME_TYPE(Enabled, nvmlEnableState_t);
SAME_TYPE(LinkPeer, nvmlIntNvLinkDeviceType_t);
SAME_TYPE(PcieCounter, nvmlPcieUtilCounter_t);
SAME_TYPE(PerformanceState, nvmlPstates_t);
SAME_TYPE(Policy, nvmlPerfPolicyType_t);
SAME_TYPE(SampleKind, nvmlSamplingType_t);
SAME_TYPE(Sensor, nvmlTemperatureSensors_t);
SAME_TYPE(Threshold, nvmlTemperatureThresholds_t);
SAME_TYPE(TopologyLevel, nvmlGpuTopologyLevel_t);
SAME_TYPE(ValueType, nvmlValueType_t);
SAME_TYPE(PciInfo, nvmlPciInfo_t);
SAME_TYPE(Utilization, nvmlUtilization_t);
SAME_TYPE(Memory, nvmlMemory_t);
SAME_TYPE(MemoryV2, nvmlMemory_v2_t);
SAME_TYPE(Bar1Memory, nvmlBAR1Memory_t);
SAME_TYPE(DriverModel, nvmlDriverModel_t);
SAME_TYPE(Temperature, nvmlTemperature_t);
SAME_TYPE(ViolationTime, nvmlViolationTime_t);
SAME_TYPE(ProcessInfoV1, nvmlProcessInfo_v1_t);
SAME_TYPE(ProcessInfo, nvmlProcessInfo_v2_t);
SAME_TYPE(ProcessSample, nvmlProcessUtilizationSample_t);
SAME_TYPE(DeviceAttributes, nvmlDeviceAttributes_t);
SAME_TYPE(GpuInstanceProfile, nvmlGpuInstanceProfileInfo_v2_t);
SAME_TYPE(GpuInstanceInfo, nvmlGpuInstanceInfo_t);
SAME_TYPE(ComputeInstanceProfile, nvmlComputeInstanceProfileInfo_t);
SAME_TYPE(Value, nvmlValue_t);
SAME_TYPE(TimedValue, nvmlSample_t);
SAME_TYPE(FieldValue, nvmlFieldValue_t);
SAME_TYPE(GpmSupport, nvmlGpmSupport_t);
SAME_TYPE(GpmMetric, nvmlGpmMetric_t);
SAME_TYPE(GpmMetrics, nvmlGpmMetricsGet_t);
SAME_TYPE(EventData, nvmlEventData_t);
SAME_TYPE(MemoryLocation, nvmlMemoryLocation_t);
SAME_TYPE(FabricInfoV1, nvmlGpuFabricInfo_t);
SAME_TYPE(FabricInfoV2, nvmlGpuFabricInfo_v2_t);
SAME_TYPE(FabricInfo, nvmlGpuFabricInfo_v3_t);
SAME_TYPE(SramErrors, nvmlEccSramErrorStatus_v1_t);
SAME_TYPE(RepairStatus, nvmlRepairStatus_v1_t);
SAME_TYPE(UnrepairableMemory, nvmlUnrepairableMemoryStatus_v1_t);
SAME_TYPE(SpareRowHistogram, nvmlRowRemapperHistogramValues_t);
SAME_TYPE(PciInfoExt, nvmlPciInfoExt_v1_t);
SAME_TYPE(MarginTemperature, nvmlMarginTemperature_v1_t);
SAME_TYPE(PlatformInfo, nvmlPlatformInfo_v2_t);
SAME_TYPE(ChipId, nvmlPdi_v1_t);
SAME_TYPE(CaptureStats, nvmlFBCStats_t);
SAME_TYPE(AddressingMode, nvmlDeviceAddressingMode_v1_t);
SAME_TYPE(C2cMode, nvmlC2cModeInfo_v1_t);
SAME_TYPE(ConfidentialComputing, nvmlConfComputeSystemState_t);
SAME_TYPE(DramEncryption, nvmlDramEncryptionInfo_v1_t);
SAME_TYPE(Capabilities, nvmlDeviceCapabilities_v1_t);
SAME_TYPE(InforomObject, nvmlInforomObject_t);
SAME_TYPE(RetirementCause, nvmlPageRetirementCause_t);
SAME_TYPE(VirtualizationMode, nvmlGpuVirtualizationMode_t);
SAME_TYPE(HostVgpuMode, nvmlHostVgpuMode_t);
SAME_TYPE(OperationMode, nvmlGpuOperationMode_t);
SAME_TYPE(LicensableFeature, nvmlGridLicensableFeature_t);
SAME_TYPE(LicensableFeatures, nvmlGridLicensableFeatures_t);

TEST(NvmlAbi, EveryFunctionHasTheSignatureInTheHeader){
#define EXPECT_SIGNATURE(name, parameters) \
  EXPECT_TRUE((std::is_same_v<Theirs<Return parameters>::type, decltype(nvml##name)>)) << #name;
    GPUWARD_NVML_FUNCTIONS(EXPECT_SIGNATURE) GPUWARD_NVML_CLIENT_FUNCTIONS(EXPECT_SIGNATURE)}

#define EXPECT_MEMBER(Ours, ours, theirs)                                  \
  EXPECT_EQ(std::pair(offsetof(Ours, ours), sizeof(decltype(Ours::ours))), \
            std::pair(offsetof(Theirs<Ours>::type, theirs),                \
                      sizeof(decltype(Theirs<Ours>::type::theirs))))

TEST(NvmlAbi, EveryMemberHasTheOffsetAndSizeInTheHeader) {
  EXPECT_MEMBER(PciInfo, bus_id_legacy, busIdLegacy);
  EXPECT_MEMBER(PciInfo, domain, domain);
  EXPECT_MEMBER(PciInfo, bus, bus);
  EXPECT_MEMBER(PciInfo, device, device);
  EXPECT_MEMBER(PciInfo, pci_device_id, pciDeviceId);
  EXPECT_MEMBER(PciInfo, pci_subsystem_id, pciSubSystemId);
  EXPECT_MEMBER(PciInfo, bus_id, busId);
  EXPECT_MEMBER(PciInfoExt, version, version);
  EXPECT_MEMBER(PciInfoExt, domain, domain);
  EXPECT_MEMBER(PciInfoExt, bus, bus);
  EXPECT_MEMBER(PciInfoExt, device, device);
  EXPECT_MEMBER(PciInfoExt, pci_device_id, pciDeviceId);
  EXPECT_MEMBER(PciInfoExt, pci_subsystem_id, pciSubSystemId);
  EXPECT_MEMBER(PciInfoExt, base_class, baseClass);
  EXPECT_MEMBER(PciInfoExt, sub_class, subClass);
  EXPECT_MEMBER(PciInfoExt, bus_id, busId);
  EXPECT_MEMBER(MarginTemperature, version, version);
  EXPECT_MEMBER(MarginTemperature, margin, marginTemperature);
  EXPECT_MEMBER(PlatformInfo, version, version);
  EXPECT_MEMBER(PlatformInfo, guid, ibGuid);
  EXPECT_MEMBER(PlatformInfo, chassis_serial, chassisSerialNumber);
  EXPECT_MEMBER(PlatformInfo, slot, slotNumber);
  EXPECT_MEMBER(PlatformInfo, tray, trayIndex);
  EXPECT_MEMBER(PlatformInfo, host, hostId);
  EXPECT_MEMBER(PlatformInfo, peer_type, peerType);
  EXPECT_MEMBER(PlatformInfo, module, moduleId);
  EXPECT_MEMBER(ChipId, version, version);
  EXPECT_MEMBER(ChipId, value, value);
  EXPECT_MEMBER(CaptureStats, sessions, sessionsCount);
  EXPECT_MEMBER(CaptureStats, frames_per_second, averageFPS);
  EXPECT_MEMBER(CaptureStats, latency_microseconds, averageLatency);
  EXPECT_MEMBER(AddressingMode, version, version);
  EXPECT_MEMBER(AddressingMode, value, value);
  EXPECT_MEMBER(C2cMode, enabled, isC2cEnabled);
  EXPECT_MEMBER(ConfidentialComputing, environment, environment);
  EXPECT_MEMBER(ConfidentialComputing, enabled, ccFeature);
  EXPECT_MEMBER(ConfidentialComputing, developer_mode, devToolsMode);
  EXPECT_MEMBER(DramEncryption, version, version);
  EXPECT_MEMBER(DramEncryption, state, encryptionState);
  EXPECT_MEMBER(Capabilities, version, version);
  EXPECT_MEMBER(Capabilities, mask, capMask);
  EXPECT_MEMBER(Utilization, gpu, gpu);
  EXPECT_MEMBER(Utilization, memory, memory);
  EXPECT_MEMBER(Bar1Memory, total, bar1Total);
  EXPECT_MEMBER(Bar1Memory, free, bar1Free);
  EXPECT_MEMBER(Bar1Memory, used, bar1Used);
  EXPECT_MEMBER(Memory, total, total);
  EXPECT_MEMBER(Memory, free, free);
  EXPECT_MEMBER(Memory, used, used);
  EXPECT_MEMBER(MemoryV2, version, version);
  EXPECT_MEMBER(MemoryV2, total, total);
  EXPECT_MEMBER(MemoryV2, reserved, reserved);
  EXPECT_MEMBER(MemoryV2, free, free);
  EXPECT_MEMBER(MemoryV2, used, used);
  EXPECT_MEMBER(Temperature, version, version);
  EXPECT_MEMBER(Temperature, sensor, sensorType);
  EXPECT_MEMBER(Temperature, temperature, temperature);
  EXPECT_MEMBER(ViolationTime, reference_time, referenceTime);
  EXPECT_MEMBER(ViolationTime, violation_time, violationTime);
  EXPECT_MEMBER(ProcessInfoV1, pid, pid);
  EXPECT_MEMBER(ProcessInfoV1, used_memory, usedGpuMemory);
  EXPECT_MEMBER(ProcessInfo, pid, pid);
  EXPECT_MEMBER(ProcessInfo, used_memory, usedGpuMemory);
  EXPECT_MEMBER(ProcessInfo, gpu_instance, gpuInstanceId);
  EXPECT_MEMBER(ProcessInfo, compute_instance, computeInstanceId);
  EXPECT_MEMBER(TimedValue, timestamp, timeStamp);
  EXPECT_MEMBER(TimedValue, value, sampleValue);
  EXPECT_MEMBER(ProcessSample, pid, pid);
  EXPECT_MEMBER(ProcessSample, timestamp, timeStamp);
  EXPECT_MEMBER(ProcessSample, sm, smUtil);
  EXPECT_MEMBER(ProcessSample, memory, memUtil);
  EXPECT_MEMBER(ProcessSample, encoder, encUtil);
  EXPECT_MEMBER(ProcessSample, decoder, decUtil);
  EXPECT_MEMBER(DeviceAttributes, multiprocessors, multiprocessorCount);
  using Attributes = nvmlDeviceAttributes_t;
  EXPECT_EQ((std::array{
                offsetof(Attributes, sharedCopyEngineCount),
                offsetof(Attributes, sharedDecoderCount), offsetof(Attributes, sharedEncoderCount),
                offsetof(Attributes, sharedJpegCount), offsetof(Attributes, sharedOfaCount)}),
            (std::array<std::size_t, 5>{4, 8, 12, 16, 20}));
  EXPECT_MEMBER(DeviceAttributes, gpu_instance_slices, gpuInstanceSliceCount);
  EXPECT_MEMBER(DeviceAttributes, compute_instance_slices, computeInstanceSliceCount);
  EXPECT_MEMBER(DeviceAttributes, memory_mebibytes, memorySizeMB);
  EXPECT_MEMBER(GpuInstanceProfile, version, version);
  EXPECT_MEMBER(GpuInstanceProfile, id, id);
  EXPECT_MEMBER(GpuInstanceProfile, slices, sliceCount);
  EXPECT_MEMBER(GpuInstanceProfile, max, instanceCount);
  EXPECT_MEMBER(GpuInstanceProfile, multiprocessors, multiprocessorCount);
  EXPECT_MEMBER(GpuInstanceProfile, memory_mebibytes, memorySizeMB);
  EXPECT_MEMBER(GpuInstanceProfile, name, name);
  EXPECT_MEMBER(GpuInstanceInfo, id, id);
  EXPECT_MEMBER(GpuInstanceInfo, profile, profileId);
  EXPECT_MEMBER(ComputeInstanceProfile, id, id);
  EXPECT_MEMBER(ComputeInstanceProfile, slices, sliceCount);
  EXPECT_MEMBER(ComputeInstanceProfile, multiprocessors, multiprocessorCount);
  EXPECT_MEMBER(Value, u64, ullVal);
  EXPECT_MEMBER(Value, real, dVal);
  EXPECT_MEMBER(Value, i64, sllVal);
  EXPECT_MEMBER(Value, u32, uiVal);
  EXPECT_MEMBER(Value, i32, siVal);
  EXPECT_MEMBER(Value, u16, usVal);
  EXPECT_MEMBER(FieldValue, field, fieldId);
  EXPECT_MEMBER(FieldValue, scope, scopeId);
  EXPECT_MEMBER(FieldValue, timestamp, timestamp);
  EXPECT_MEMBER(FieldValue, latency, latencyUsec);
  EXPECT_MEMBER(FieldValue, type, valueType);
  EXPECT_MEMBER(FieldValue, status, nvmlReturn);
  EXPECT_MEMBER(FieldValue, value, value);
  EXPECT_MEMBER(GpmSupport, version, version);
  EXPECT_MEMBER(GpmSupport, supported, isSupportedDevice);
  EXPECT_MEMBER(GpmMetric, id, metricId);
  EXPECT_MEMBER(GpmMetric, status, nvmlReturn);
  EXPECT_MEMBER(GpmMetric, value, value);
  EXPECT_MEMBER(GpmMetric, names, metricInfo);
  EXPECT_MEMBER(GpmMetrics, version, version);
  EXPECT_MEMBER(GpmMetrics, count, numMetrics);
  EXPECT_MEMBER(GpmMetrics, earlier, sample1);
  EXPECT_MEMBER(GpmMetrics, later, sample2);
  EXPECT_MEMBER(GpmMetrics, metrics, metrics);
  EXPECT_MEMBER(EventData, device, device);
  EXPECT_MEMBER(EventData, type, eventType);
  EXPECT_MEMBER(EventData, data, eventData);
  EXPECT_MEMBER(EventData, gpu_instance, gpuInstanceId);
  EXPECT_MEMBER(EventData, compute_instance, computeInstanceId);
  EXPECT_MEMBER(LicensableFeature, code, featureCode);
  EXPECT_MEMBER(LicensableFeature, licensed, featureState);
  EXPECT_MEMBER(LicensableFeature, licence, licenseInfo);
  EXPECT_MEMBER(LicensableFeature, product, productName);
  EXPECT_MEMBER(LicensableFeature, enabled, featureEnabled);
  EXPECT_MEMBER(LicensableFeature, expiry, licenseExpiry);
  EXPECT_MEMBER(LicensableFeatures, supported, isGridLicenseSupported);
  EXPECT_MEMBER(LicensableFeatures, count, licensableFeaturesCount);
  EXPECT_MEMBER(LicensableFeatures, features, gridLicensableFeatures);
}

TEST(NvmlAbi, EveryMemberAboutFabricAndWearHasTheOffsetAndSizeInTheHeader) {
  EXPECT_MEMBER(FabricInfoV1, cluster, clusterUuid);
  EXPECT_MEMBER(FabricInfoV1, status, status);
  EXPECT_MEMBER(FabricInfoV1, clique, cliqueId);
  EXPECT_MEMBER(FabricInfoV1, state, state);
  EXPECT_MEMBER(FabricInfoV2, version, version);
  EXPECT_MEMBER(FabricInfoV2, cluster, clusterUuid);
  EXPECT_MEMBER(FabricInfoV2, status, status);
  EXPECT_MEMBER(FabricInfoV2, clique, cliqueId);
  EXPECT_MEMBER(FabricInfoV2, state, state);
  EXPECT_MEMBER(FabricInfoV2, health_mask, healthMask);
  EXPECT_MEMBER(FabricInfo, version, version);
  EXPECT_MEMBER(FabricInfo, cluster, clusterUuid);
  EXPECT_MEMBER(FabricInfo, status, status);
  EXPECT_MEMBER(FabricInfo, clique, cliqueId);
  EXPECT_MEMBER(FabricInfo, state, state);
  EXPECT_MEMBER(FabricInfo, health_mask, healthMask);
  EXPECT_MEMBER(FabricInfo, health_summary, healthSummary);
  EXPECT_MEMBER(SramErrors, version, version);
  EXPECT_MEMBER(SramErrors, aggregate_parity, aggregateUncParity);
  EXPECT_MEMBER(SramErrors, aggregate_sec_ded, aggregateUncSecDed);
  EXPECT_MEMBER(SramErrors, aggregate_corrected, aggregateCor);
  EXPECT_MEMBER(SramErrors, volatile_parity, volatileUncParity);
  EXPECT_MEMBER(SramErrors, volatile_sec_ded, volatileUncSecDed);
  EXPECT_MEMBER(SramErrors, volatile_corrected, volatileCor);
  EXPECT_MEMBER(SramErrors, threshold_exceeded, bThresholdExceeded);
  EXPECT_MEMBER(RepairStatus, version, version);
  EXPECT_MEMBER(RepairStatus, channel_pending, bChannelRepairPending);
  EXPECT_MEMBER(RepairStatus, tpc_pending, bTpcRepairPending);
  EXPECT_MEMBER(UnrepairableMemory, found, bUnrepairableMemory);
  EXPECT_MEMBER(SpareRowHistogram, all, max);
  EXPECT_MEMBER(SpareRowHistogram, high, high);
  EXPECT_MEMBER(SpareRowHistogram, partial, partial);
  EXPECT_MEMBER(SpareRowHistogram, low, low);
  EXPECT_MEMBER(SpareRowHistogram, none, none);
}

// Newer headers than this one have 36 links.
static_assert(kMaxLinks >= NVML_NVLINK_MAX_LINKS);

template <typename Constant>
Uint64 Number(Constant constant) {
  return static_cast<Uint64>(constant);
}

TEST(NvmlAbi, EveryConstantHasTheValueInTheHeader) {
  struct Pair {
    const char* name;
    Uint64 ours;
    Uint64 theirs;
  };
#define SAME(ours, theirs) \
  Pair { #ours, Number(ours), Number(theirs) }
  for (const Pair& pair : {
           SAME(Return::kUninitialized, NVML_ERROR_UNINITIALIZED),
           SAME(Return::kInvalidArgument, NVML_ERROR_INVALID_ARGUMENT),
           SAME(Return::kNotSupported, NVML_ERROR_NOT_SUPPORTED),
           SAME(Return::kNoPermission, NVML_ERROR_NO_PERMISSION),
           SAME(Return::kNotFound, NVML_ERROR_NOT_FOUND),
           SAME(Return::kInsufficientSize, NVML_ERROR_INSUFFICIENT_SIZE),
           SAME(Return::kInsufficientPower, NVML_ERROR_INSUFFICIENT_POWER),
           SAME(Return::kDriverNotLoaded, NVML_ERROR_DRIVER_NOT_LOADED),
           SAME(Return::kTimeout, NVML_ERROR_TIMEOUT),
           SAME(Return::kFunctionNotFound, NVML_ERROR_FUNCTION_NOT_FOUND),
           SAME(Return::kGpuIsLost, NVML_ERROR_GPU_IS_LOST),
           SAME(Return::kResetRequired, NVML_ERROR_RESET_REQUIRED),
           SAME(Return::kOperatingSystem, NVML_ERROR_OPERATING_SYSTEM),
           SAME(Return::kVersionMismatch, NVML_ERROR_LIB_RM_VERSION_MISMATCH),
           SAME(Return::kInUse, NVML_ERROR_IN_USE),
           SAME(Return::kInsufficientResources, NVML_ERROR_INSUFFICIENT_RESOURCES),
           SAME(kSharedEngines, NVML_COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED),
           SAME(VersionWord<GpuInstanceProfile>(2), nvmlGpuInstanceProfileInfo_v2),
           SAME(Return::kNoData, NVML_ERROR_NO_DATA),
           SAME(Return::kVgpuEccNotSupported, NVML_ERROR_VGPU_ECC_NOT_SUPPORTED),
           SAME(Return::kArgumentVersionMismatch, NVML_ERROR_ARGUMENT_VERSION_MISMATCH),
           SAME(Return::kDeprecated, NVML_ERROR_DEPRECATED),
           SAME(Return::kNotReady, NVML_ERROR_NOT_READY),
           SAME(Return::kGpuNotFound, NVML_ERROR_GPU_NOT_FOUND),
           SAME(Return::kUnknown, NVML_ERROR_UNKNOWN),
           SAME(Brand::kUnknown, NVML_BRAND_UNKNOWN),
           SAME(Brand::kTesla, NVML_BRAND_TESLA),
           SAME(Brand::kGeForce, NVML_BRAND_GEFORCE),
           SAME(Brand::kNvidia, NVML_BRAND_NVIDIA),
           SAME(Clock::kGraphics, NVML_CLOCK_GRAPHICS),
           SAME(Clock::kSm, NVML_CLOCK_SM),
           SAME(Clock::kMemory, NVML_CLOCK_MEM),
           SAME(Clock::kVideo, NVML_CLOCK_VIDEO),
           SAME(ComputeMode::kDefault, NVML_COMPUTEMODE_DEFAULT),
           SAME(ComputeMode::kExclusiveThread, NVML_COMPUTEMODE_EXCLUSIVE_THREAD),
           SAME(ComputeMode::kProhibited, NVML_COMPUTEMODE_PROHIBITED),
           SAME(ComputeMode::kExclusiveProcess, NVML_COMPUTEMODE_EXCLUSIVE_PROCESS),
           SAME(EccCounter::kVolatile, NVML_VOLATILE_ECC),
           SAME(EccCounter::kAggregate, NVML_AGGREGATE_ECC),
           SAME(EccError::kCorrected, NVML_MEMORY_ERROR_TYPE_CORRECTED),
           SAME(EccError::kUncorrected, NVML_MEMORY_ERROR_TYPE_UNCORRECTED),
           SAME(Enabled::kNo, NVML_FEATURE_DISABLED),
           SAME(Enabled::kYes, NVML_FEATURE_ENABLED),
           SAME(LinkPeer::kGpu, NVML_NVLINK_DEVICE_TYPE_GPU),
           SAME(LinkPeer::kSwitch, NVML_NVLINK_DEVICE_TYPE_SWITCH),
           SAME(PcieCounter::kTx, NVML_PCIE_UTIL_TX_BYTES),
           SAME(PcieCounter::kRx, NVML_PCIE_UTIL_RX_BYTES),
           SAME(PerformanceState::kFastest, NVML_PSTATE_0),
           SAME(PerformanceState::kSlowest, NVML_PSTATE_15),
           SAME(PerformanceState::kUnknown, NVML_PSTATE_UNKNOWN),
           SAME(Policy::kPower, NVML_PERF_POLICY_POWER),
           SAME(Policy::kThermal, NVML_PERF_POLICY_THERMAL),
           SAME(Policy::kSyncBoost, NVML_PERF_POLICY_SYNC_BOOST),
           SAME(Policy::kBoardLimit, NVML_PERF_POLICY_BOARD_LIMIT),
           SAME(Policy::kLowUtilization, NVML_PERF_POLICY_LOW_UTILIZATION),
           SAME(Policy::kReliability, NVML_PERF_POLICY_RELIABILITY),
           SAME(Sensor::kGpu, NVML_TEMPERATURE_GPU),
           SAME(Threshold::kShutdown, NVML_TEMPERATURE_THRESHOLD_SHUTDOWN),
           SAME(Threshold::kSlowdown, NVML_TEMPERATURE_THRESHOLD_SLOWDOWN),
           SAME(TopologyLevel::kInternal, NVML_TOPOLOGY_INTERNAL),
           SAME(TopologyLevel::kSingle, NVML_TOPOLOGY_SINGLE),
           SAME(TopologyLevel::kMultiple, NVML_TOPOLOGY_MULTIPLE),
           SAME(TopologyLevel::kHostBridge, NVML_TOPOLOGY_HOSTBRIDGE),
           SAME(TopologyLevel::kNode, NVML_TOPOLOGY_NODE),
           SAME(TopologyLevel::kSystem, NVML_TOPOLOGY_SYSTEM),
           SAME(SampleKind::kUtilization, NVML_GPU_UTILIZATION_SAMPLES),
           SAME(ValueType::kDouble, NVML_VALUE_TYPE_DOUBLE),
           SAME(ValueType::kUnsignedInt, NVML_VALUE_TYPE_UNSIGNED_INT),
           SAME(ValueType::kUnsignedLong, NVML_VALUE_TYPE_UNSIGNED_LONG),
           SAME(ValueType::kUnsignedLongLong, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG),
           SAME(ValueType::kSignedLongLong, NVML_VALUE_TYPE_SIGNED_LONG_LONG),
           SAME(ValueType::kSignedInt, NVML_VALUE_TYPE_SIGNED_INT),
           SAME(ValueType::kUnsignedShort, NVML_VALUE_TYPE_UNSIGNED_SHORT),
           SAME(Field::kRetiredSingleBit, NVML_FI_DEV_RETIRED_SBE),
           SAME(Field::kRetiredDoubleBit, NVML_FI_DEV_RETIRED_DBE),
           SAME(Field::kRetiredPending, NVML_FI_DEV_RETIRED_PENDING),
           SAME(Field::kPortReplayErrors, NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY),
           SAME(Field::kPortRecoveryErrors, NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY),
           SAME(Field::kPortCrcErrors, NVML_FI_DEV_NVLINK_ERROR_DL_CRC),
           SAME(Field::kLinkCrcFlitErrors, NVML_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL),
           SAME(Field::kLinkCrcDataErrors, NVML_FI_DEV_NVLINK_CRC_DATA_ERROR_COUNT_TOTAL),
           SAME(Field::kLinkReplayErrors, NVML_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL),
           SAME(Field::kLinkRecoveryErrors, NVML_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL),
           SAME(Field::kMemoryTemperature, NVML_FI_DEV_MEMORY_TEMP),
           SAME(Field::kLinkTxKibibytes, NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX),
           SAME(Field::kLinkRxKibibytes, NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX),
           SAME(Field::kRemappedCorrectable, NVML_FI_DEV_REMAPPED_COR),
           SAME(Field::kRemappedUncorrectable, NVML_FI_DEV_REMAPPED_UNC),
           SAME(Field::kRemappedPending, NVML_FI_DEV_REMAPPED_PENDING),
           SAME(Field::kRemappedFailure, NVML_FI_DEV_REMAPPED_FAILURE),
           SAME(Field::kInstantPower, NVML_FI_DEV_POWER_INSTANT),
           SAME(Field::kRecoveryAction, NVML_FI_DEV_GET_GPU_RECOVERY_ACTION),
           SAME(Field::kPowerTime, NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP),
           SAME(Field::kSyncBoostTime, NVML_FI_DEV_CLOCKS_EVENT_REASON_SYNC_BOOST),
           SAME(Field::kBoardLimitTime, NVML_FI_DEV_PERF_POLICY_BOARD_LIMIT),
           SAME(Field::kLowUtilizationTime, NVML_FI_DEV_PERF_POLICY_LOW_UTILIZATION),
           SAME(Field::kReliabilityTime, NVML_FI_DEV_PERF_POLICY_RELIABILITY),
           SAME(Field::kThermalTime, NVML_FI_DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN),
           SAME(GpmMetricId::kGraphics, NVML_GPM_METRIC_GRAPHICS_UTIL),
           SAME(GpmMetricId::kSm, NVML_GPM_METRIC_SM_UTIL),
           SAME(GpmMetricId::kSmOccupancy, NVML_GPM_METRIC_SM_OCCUPANCY),
           SAME(GpmMetricId::kInteger, NVML_GPM_METRIC_INTEGER_UTIL),
           SAME(GpmMetricId::kAnyTensor, NVML_GPM_METRIC_ANY_TENSOR_UTIL),
           SAME(GpmMetricId::kDfmaTensor, NVML_GPM_METRIC_DFMA_TENSOR_UTIL),
           SAME(GpmMetricId::kHmmaTensor, NVML_GPM_METRIC_HMMA_TENSOR_UTIL),
           SAME(GpmMetricId::kImmaTensor, NVML_GPM_METRIC_IMMA_TENSOR_UTIL),
           SAME(GpmMetricId::kDram, NVML_GPM_METRIC_DRAM_BW_UTIL),
           SAME(GpmMetricId::kFp64, NVML_GPM_METRIC_FP64_UTIL),
           SAME(GpmMetricId::kFp32, NVML_GPM_METRIC_FP32_UTIL),
           SAME(GpmMetricId::kFp16, NVML_GPM_METRIC_FP16_UTIL),
           SAME(GpmMetricId::kPcieTx, NVML_GPM_METRIC_PCIE_TX_PER_SEC),
           SAME(GpmMetricId::kPcieRx, NVML_GPM_METRIC_PCIE_RX_PER_SEC),
           SAME(GpmMetricId::kLinkRx, NVML_GPM_METRIC_NVLINK_TOTAL_RX_PER_SEC),
           SAME(GpmMetricId::kLinkTx, NVML_GPM_METRIC_NVLINK_TOTAL_TX_PER_SEC),
           SAME(kClocksIdle, nvmlClocksEventReasonGpuIdle),
           SAME(kClocksSetting, nvmlClocksEventReasonApplicationsClocksSetting),
           SAME(kClocksPowerCap, nvmlClocksEventReasonSwPowerCap),
           SAME(kClocksHardwareSlowdown, nvmlClocksThrottleReasonHwSlowdown),
           SAME(kClocksSyncBoost, nvmlClocksEventReasonSyncBoost),
           SAME(kClocksThermal, nvmlClocksEventReasonSwThermalSlowdown),
           SAME(kClocksHardwareThermal, nvmlClocksThrottleReasonHwThermalSlowdown),
           SAME(kClocksPowerBrake, nvmlClocksThrottleReasonHwPowerBrakeSlowdown),
           SAME(kClocksDisplay, nvmlClocksEventReasonDisplayClockSetting),
           SAME(Return::kSuccess, NVML_SUCCESS),
           SAME(kEventXid, nvmlEventTypeXidCriticalError),
           SAME(kNotAvailable, NVML_VALUE_NOT_AVAILABLE),
           SAME(Return::kCorruptedInforom, NVML_ERROR_CORRUPTED_INFOROM),
           SAME(MemoryLocation::kDram, NVML_MEMORY_LOCATION_DRAM),
           SAME(MemoryLocation::kSram, NVML_MEMORY_LOCATION_SRAM),
           SAME(Field::kCommonLinkSpeed, NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON),
           SAME(Field::kLinkSpeed, NVML_FI_DEV_NVLINK_GET_SPEED),
           SAME(Field::kLinkState, NVML_FI_DEV_NVLINK_GET_STATE),
           SAME(Field::kLinkMalformedPackets, NVML_FI_DEV_NVLINK_COUNT_MALFORMED_PACKET_ERRORS),
           SAME(Field::kLinkBufferOverruns, NVML_FI_DEV_NVLINK_COUNT_BUFFER_OVERRUN_ERRORS),
           SAME(Field::kLinkReceiveErrors, NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS),
           SAME(Field::kLinkRemoteErrors, NVML_FI_DEV_NVLINK_COUNT_RCV_REMOTE_ERRORS),
           SAME(Field::kLinkGeneralErrors, NVML_FI_DEV_NVLINK_COUNT_RCV_GENERAL_ERRORS),
           SAME(Field::kLinkIntegrityErrors, NVML_FI_DEV_NVLINK_COUNT_LOCAL_LINK_INTEGRITY_ERRORS),
           SAME(Field::kLinkFailedRecoveries, NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_FAILED_EVENTS),
           SAME(Field::kLinkRecoveries, NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS),
           SAME(Field::kLinkBitErrorRatio, NVML_FI_DEV_NVLINK_COUNT_EFFECTIVE_BER),
           SAME(Field::kLinkSymbolErrors, NVML_FI_DEV_NVLINK_COUNT_SYMBOL_ERRORS),
           SAME(kLinkInactive, NVML_NVLINK_STATE_INACTIVE),
           SAME(kLinkActive, NVML_NVLINK_STATE_ACTIVE),
           SAME(kLinkAsleep, NVML_NVLINK_STATE_SLEEP),
           SAME(kRatioMantissaShift, NVML_NVLINK_BER_MANTISSA_SHIFT),
           SAME(kRatioMantissaMask, NVML_NVLINK_BER_MANTISSA_WIDTH),
           SAME(kRatioExponentMask, NVML_NVLINK_BER_EXP_WIDTH),
           SAME(kNoFabric, NVML_GPU_FABRIC_STATE_NOT_SUPPORTED),
           SAME(kFabricCompleted, NVML_GPU_FABRIC_STATE_COMPLETED),
           SAME(VersionWord<FabricInfoV2>(2), nvmlGpuFabricInfo_v2),
           SAME(VersionWord<FabricInfo>(3), nvmlGpuFabricInfo_v3),
           SAME(VersionWord<SramErrors>(1), nvmlEccSramErrorStatus_v1),
           SAME(VersionWord<RepairStatus>(1), nvmlRepairStatus_v1),
           SAME(Field::kLinkCrcFlitErrorsOfPort0, NVML_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_L0),
           SAME(Field::kLinkCrcDataErrorsOfPort0, NVML_FI_DEV_NVLINK_CRC_DATA_ERROR_COUNT_L0),
           SAME(Field::kLinkReplayErrorsOfPort0, NVML_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_L0),
           SAME(Field::kLinkRecoveryErrorsOfPort0, NVML_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_L0),
           SAME(Field::kLinkCrcFlitErrorsOfPort6, NVML_FI_DEV_NVLINK_CRC_FLIT_ERROR_COUNT_L6),
           SAME(Field::kLinkCrcDataErrorsOfPort6, NVML_FI_DEV_NVLINK_CRC_DATA_ERROR_COUNT_L6),
           SAME(Field::kLinkReplayErrorsOfPort6, NVML_FI_DEV_NVLINK_REPLAY_ERROR_COUNT_L6),
           SAME(Field::kLinkRecoveryErrorsOfPort6, NVML_FI_DEV_NVLINK_RECOVERY_ERROR_COUNT_L6),
           SAME(Field::kPcieReplayRollovers, NVML_FI_DEV_PCIE_REPLAY_ROLLOVER_COUNTER),
           SAME(Field::kAveragePower, NVML_FI_DEV_POWER_AVERAGE),
           SAME(Field::kMinPowerLimit, NVML_FI_DEV_POWER_MIN_LIMIT),
           SAME(Field::kMaxPowerLimit, NVML_FI_DEV_POWER_MAX_LIMIT),
           SAME(Field::kDefaultPowerLimit, NVML_FI_DEV_POWER_DEFAULT_LIMIT),
           SAME(Field::kPowerLimit, NVML_FI_DEV_POWER_CURRENT_LIMIT),
           SAME(Field::kRequestedPowerLimit, NVML_FI_DEV_POWER_REQUESTED_LIMIT),
           SAME(Field::kShutdownMargin, NVML_FI_DEV_TEMPERATURE_SHUTDOWN_TLIMIT),
           SAME(Field::kSlowdownMargin, NVML_FI_DEV_TEMPERATURE_SLOWDOWN_TLIMIT),
           SAME(Field::kMaxMemoryMargin, NVML_FI_DEV_TEMPERATURE_MEM_MAX_TLIMIT),
           SAME(Field::kMaxOperatingMargin, NVML_FI_DEV_TEMPERATURE_GPU_MAX_TLIMIT),
           SAME(Field::kOutboundAtomics, NVML_FI_DEV_PCIE_OUTBOUND_ATOMICS_MASK),
           SAME(Field::kInboundAtomics, NVML_FI_DEV_PCIE_INBOUND_ATOMICS_MASK),
           SAME(Field::kHardwareThermalTime, NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN),
           SAME(Field::kPowerBrakeTime, NVML_FI_DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN),
           SAME(Field::kPeakPowerMultiplier, NVML_FI_DEV_EDPP_MULTIPLIER),
           SAME(Field::kPowerSmoothing, NVML_FI_PWR_SMOOTHING_ENABLED),
           SAME(Threshold::kMaxMemory, NVML_TEMPERATURE_THRESHOLD_MEM_MAX),
           SAME(Threshold::kMaxOperating, NVML_TEMPERATURE_THRESHOLD_GPU_MAX),
           SAME(Threshold::kMinTarget, NVML_TEMPERATURE_THRESHOLD_ACOUSTIC_MIN),
           SAME(Threshold::kTarget, NVML_TEMPERATURE_THRESHOLD_ACOUSTIC_CURR),
           SAME(Threshold::kMaxTarget, NVML_TEMPERATURE_THRESHOLD_ACOUSTIC_MAX),
           SAME(MemoryLocation::kL1Cache, NVML_MEMORY_LOCATION_L1_CACHE),
           SAME(MemoryLocation::kL2Cache, NVML_MEMORY_LOCATION_L2_CACHE),
           SAME(MemoryLocation::kRegisterFile, NVML_MEMORY_LOCATION_REGISTER_FILE),
           SAME(MemoryLocation::kTexture, NVML_MEMORY_LOCATION_TEXTURE_MEMORY),
           SAME(MemoryLocation::kTextureShared, NVML_MEMORY_LOCATION_TEXTURE_SHM),
           SAME(MemoryLocation::kCbu, NVML_MEMORY_LOCATION_CBU),
           SAME(InforomObject::kOem, NVML_INFOROM_OEM),
           SAME(InforomObject::kEcc, NVML_INFOROM_ECC),
           SAME(InforomObject::kPower, NVML_INFOROM_POWER),
           SAME(RetirementCause::kCorrected,
                NVML_PAGE_RETIREMENT_CAUSE_MULTIPLE_SINGLE_BIT_ECC_ERRORS),
           SAME(RetirementCause::kUncorrected, NVML_PAGE_RETIREMENT_CAUSE_DOUBLE_BIT_ECC_ERROR),
           SAME(kModulePowerScope, NVML_POWER_SCOPE_MODULE),
           SAME(kMemoryPowerScope, NVML_POWER_SCOPE_MEMORY),
           SAME(VersionWord<PciInfoExt>(1), nvmlPciInfoExt_v1),
           SAME(VersionWord<MarginTemperature>(1), nvmlMarginTemperature_v1),
           SAME(VersionWord<PlatformInfo>(2), nvmlPlatformInfo_v2),
           SAME(VersionWord<ChipId>(1), nvmlPdi_v1),
           SAME(VersionWord<AddressingMode>(1), nvmlDeviceAddressingMode_v1),
           SAME(VersionWord<DramEncryption>(1), nvmlDramEncryptionInfo_v1),
           SAME(VersionWord<Capabilities>(1), nvmlDeviceCapabilities_v1),
           SAME(kNumaNodeScope, NVML_AFFINITY_SCOPE_NODE),
           SAME(kTextBufferBytes, NVML_DEVICE_UUID_V2_BUFFER_SIZE),
           SAME(kTextBufferBytes, NVML_DEVICE_NAME_V2_BUFFER_SIZE),
           SAME(kGpmVersion, NVML_GPM_METRICS_GET_VERSION),
           SAME(kGpmVersion, NVML_GPM_SUPPORT_VERSION),
           SAME(kMaxGpmMetrics, NVML_GPM_METRIC_MAX),
           SAME(VersionWord<MemoryV2>(2), nvmlMemory_v2),
           SAME(VersionWord<Temperature>(1), nvmlTemperature_v1),
       }) {
    EXPECT_EQ(pair.ours, pair.theirs) << pair.name;
  }
}

}  // namespace
}  // namespace gpuward::nvml
