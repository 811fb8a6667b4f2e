// NVML's entry points, as lists of X(name without "nvml", (parameters)). Every function returns a
// `Return`. Names include their version. A name without a suffix means the oldest ABI, even if
// NVIDIA's header maps that name to a newer function.
#pragma once

#include "nvml/types.h"

/// The functions that the probe calls.
#define GPUWARD_NVML_FUNCTIONS(X)                                                         \
  X(Init_v2, ())                                                                          \
  X(Shutdown, ())                                                                         \
  X(SystemGetDriverVersion, (char*, unsigned))                                            \
  X(SystemGetNVMLVersion, (char*, unsigned))                                              \
  X(SystemGetCudaDriverVersion, (int*))                                                   \
  X(DeviceGetCount_v2, (unsigned*))                                                       \
  X(DeviceGetHandleByIndex_v2, (unsigned, Device*))                                       \
  X(DeviceGetHandleByUUID, (const char*, Device*))                                        \
  X(DeviceGetHandleByPciBusId_v2, (const char*, Device*))                                 \
  X(DeviceGetUUID, (Device, char*, unsigned))                                             \
  X(DeviceGetName, (Device, char*, unsigned))                                             \
  X(DeviceGetSerial, (Device, char*, unsigned))                                           \
  X(DeviceGetVbiosVersion, (Device, char*, unsigned))                                     \
  X(DeviceGetBoardPartNumber, (Device, char*, unsigned))                                  \
  X(DeviceGetInforomImageVersion, (Device, char*, unsigned))                              \
  X(DeviceGetBrand, (Device, Brand*))                                                     \
  X(DeviceGetCudaComputeCapability, (Device, int*, int*))                                 \
  X(DeviceGetMinorNumber, (Device, unsigned*))                                            \
  X(DeviceGetPciInfo_v3, (Device, PciInfo*))                                              \
  X(DeviceGetComputeMode, (Device, ComputeMode*))                                         \
  X(DeviceGetPersistenceMode, (Device, Enabled*))                                         \
  X(DeviceGetGridLicensableFeatures_v4, (Device, LicensableFeatures*))                    \
  X(DeviceGetFieldValues, (Device, int, FieldValue*))                                     \
  X(DeviceGetUtilizationRates, (Device, Utilization*))                                    \
  X(DeviceGetSamples, (Device, SampleKind, Uint64, ValueType*, unsigned*, TimedValue*))   \
  X(DeviceGetEncoderUtilization, (Device, unsigned*, unsigned*))                          \
  X(DeviceGetDecoderUtilization, (Device, unsigned*, unsigned*))                          \
  X(DeviceGetMemoryInfo, (Device, Memory*))                                               \
  X(DeviceGetMemoryInfo_v2, (Device, MemoryV2*))                                          \
  X(DeviceGetBAR1MemoryInfo, (Device, Bar1Memory*))                                       \
  X(DeviceGetDisplayActive, (Device, Enabled*))                                           \
  X(DeviceGetTemperature, (Device, Sensor, unsigned*))                                    \
  X(DeviceGetTemperatureV, (Device, Temperature*))                                        \
  X(DeviceGetTemperatureThreshold, (Device, Threshold, unsigned*))                        \
  X(DeviceGetPowerUsage, (Device, unsigned*))                                             \
  X(DeviceGetEnforcedPowerLimit, (Device, unsigned*))                                     \
  X(DeviceGetPowerManagementLimit, (Device, unsigned*))                                   \
  X(DeviceGetTotalEnergyConsumption, (Device, Uint64*))                                   \
  X(DeviceGetClockInfo, (Device, Clock, unsigned*))                                       \
  X(DeviceGetMaxClockInfo, (Device, Clock, unsigned*))                                    \
  X(DeviceGetPerformanceState, (Device, PerformanceState*))                               \
  X(DeviceGetCurrentClocksEventReasons, (Device, Uint64*))                                \
  X(DeviceGetCurrentClocksThrottleReasons, (Device, Uint64*))                             \
  X(DeviceGetViolationStatus, (Device, Policy, ViolationTime*))                           \
  X(DeviceGetNumFans, (Device, unsigned*))                                                \
  X(DeviceGetFanSpeed, (Device, unsigned*))                                               \
  X(DeviceGetFanSpeed_v2, (Device, unsigned, unsigned*))                                  \
  X(DeviceGetEccMode, (Device, Enabled*, Enabled*))                                       \
  X(DeviceGetTotalEccErrors, (Device, EccError, EccCounter, Uint64*))                     \
  X(DeviceGetRemappedRows, (Device, unsigned*, unsigned*, unsigned*, unsigned*))          \
  X(DeviceGetMemoryErrorCounter, (Device, EccError, EccCounter, MemoryLocation, Uint64*)) \
  X(DeviceGetSramEccErrorStatus, (Device, SramErrors*))                                   \
  X(DeviceGetRepairStatus, (Device, RepairStatus*))                                       \
  X(DeviceGetUnrepairableMemoryFlag_v1, (Device, UnrepairableMemory*))                    \
  X(DeviceGetRowRemapperHistogram, (Device, SpareRowHistogram*))                          \
  X(DeviceGetInforomConfigurationChecksum, (Device, unsigned*))                           \
  X(DeviceValidateInforom, (Device))                                                      \
  X(DeviceGetGpuFabricInfo, (Device, FabricInfoV1*))                                      \
  X(DeviceGetGpuFabricInfoV, (Device, FabricInfo*))                                       \
  X(DeviceGetCurrPcieLinkGeneration, (Device, unsigned*))                                 \
  X(DeviceGetCurrPcieLinkWidth, (Device, unsigned*))                                      \
  X(DeviceGetMaxPcieLinkGeneration, (Device, unsigned*))                                  \
  X(DeviceGetMaxPcieLinkWidth, (Device, unsigned*))                                       \
  X(DeviceGetPcieReplayCounter, (Device, unsigned*))                                      \
  X(DeviceGetPcieThroughput, (Device, PcieCounter, unsigned*))                            \
  X(DeviceGetNvLinkState, (Device, unsigned, Enabled*))                                   \
  X(DeviceGetNvLinkRemotePciInfo_v2, (Device, unsigned, PciInfo*))                        \
  X(DeviceGetNvLinkRemoteDeviceType, (Device, unsigned, LinkPeer*))                       \
  X(DeviceGetTopologyCommonAncestor, (Device, Device, TopologyLevel*))                    \
  X(DeviceGetCpuAffinity, (Device, unsigned, unsigned long*))                             \
  X(DeviceGetMemoryAffinity, (Device, unsigned, unsigned long*, unsigned))                \
  X(DeviceGetComputeRunningProcesses, (Device, unsigned*, ProcessInfoV1*))                \
  X(DeviceGetComputeRunningProcesses_v2, (Device, unsigned*, ProcessInfo*))               \
  X(DeviceGetComputeRunningProcesses_v3, (Device, unsigned*, ProcessInfo*))               \
  X(DeviceGetGraphicsRunningProcesses, (Device, unsigned*, ProcessInfoV1*))               \
  X(DeviceGetGraphicsRunningProcesses_v2, (Device, unsigned*, ProcessInfo*))              \
  X(DeviceGetGraphicsRunningProcesses_v3, (Device, unsigned*, ProcessInfo*))              \
  X(DeviceGetMPSComputeRunningProcesses, (Device, unsigned*, ProcessInfoV1*))             \
  X(DeviceGetMPSComputeRunningProcesses_v2, (Device, unsigned*, ProcessInfo*))            \
  X(DeviceGetMPSComputeRunningProcesses_v3, (Device, unsigned*, ProcessInfo*))            \
  X(DeviceGetProcessUtilization, (Device, ProcessSample*, unsigned*, Uint64))             \
  X(DeviceGetMigMode, (Device, unsigned*, unsigned*))                                     \
  X(DeviceGetMaxMigDeviceCount, (Device, unsigned*))                                      \
  X(DeviceGetMigDeviceHandleByIndex, (Device, unsigned, Device*))                         \
  X(DeviceGetGpuInstanceId, (Device, unsigned*))                                          \
  X(DeviceGetComputeInstanceId, (Device, unsigned*))                                      \
  X(DeviceGetAttributes_v2, (Device, DeviceAttributes*))                                  \
  X(DeviceGetDisplayMode, (Device, Enabled*))                                             \
  X(DeviceGetArchitecture, (Device, unsigned*))                                           \
  X(DeviceGetNumGpuCores, (Device, unsigned*))                                            \
  X(DeviceGetMemoryBusWidth, (Device, unsigned*))                                         \
  X(DeviceGetBoardId, (Device, unsigned*))                                                \
  X(DeviceGetMultiGpuBoard, (Device, unsigned*))                                          \
  X(DeviceGetModuleId, (Device, unsigned*))                                               \
  X(DeviceGetPlatformInfo, (Device, PlatformInfo*))                                       \
  X(DeviceGetPdi, (Device, ChipId*))                                                      \
  X(DeviceGetPciInfoExt, (Device, PciInfoExt*))                                           \
  X(DeviceGetGpuMaxPcieLinkGeneration, (Device, unsigned*))                               \
  X(DeviceGetNvLinkVersion, (Device, unsigned, unsigned*))                                \
  X(DeviceGetInforomVersion, (Device, InforomObject, char*, unsigned))                    \
  X(DeviceGetLastBBXFlushTime, (Device, Uint64*, unsigned long*))                         \
  X(DeviceGetGspFirmwareVersion, (Device, char*))                                         \
  X(DeviceGetGspFirmwareMode, (Device, unsigned*, unsigned*))                             \
  X(DeviceGetAddressingMode, (Device, AddressingMode*))                                   \
  X(DeviceGetVirtualizationMode, (Device, VirtualizationMode*))                           \
  X(DeviceGetHostVgpuMode, (Device, HostVgpuMode*))                                       \
  X(DeviceGetGpuOperationMode, (Device, OperationMode*, OperationMode*))                  \
  X(DeviceGetAccountingMode, (Device, Enabled*))                                          \
  X(DeviceGetAccountingBufferSize, (Device, unsigned*))                                   \
  X(DeviceGetC2cModeInfoV, (Device, C2cMode*))                                            \
  X(DeviceGetDramEncryptionMode, (Device, DramEncryption*, DramEncryption*))              \
  X(DeviceGetConfComputeProtectedMemoryUsage, (Device, Memory*))                          \
  X(DeviceGetCapabilities, (Device, Capabilities*))                                       \
  X(DeviceGetSupportedClocksEventReasons, (Device, Uint64*))                              \
  X(DeviceGetSupportedClocksThrottleReasons, (Device, Uint64*))                           \
  X(DeviceGetMaxCustomerBoostClock, (Device, Clock, unsigned*))                           \
  X(DeviceGetApplicationsClock, (Device, Clock, unsigned*))                               \
  X(DeviceGetDefaultApplicationsClock, (Device, Clock, unsigned*))                        \
  X(DeviceGetAutoBoostedClocksEnabled, (Device, Enabled*, Enabled*))                      \
  X(DeviceGetSupportedMemoryClocks, (Device, unsigned*, unsigned*))                       \
  X(DeviceGetSupportedGraphicsClocks, (Device, unsigned, unsigned*, unsigned*))           \
  X(DeviceGetMarginTemperature, (Device, MarginTemperature*))                             \
  X(DeviceGetJpgUtilization, (Device, unsigned*, unsigned*))                              \
  X(DeviceGetOfaUtilization, (Device, unsigned*, unsigned*))                              \
  X(DeviceGetEncoderStats, (Device, unsigned*, unsigned*, unsigned*))                     \
  X(DeviceGetFBCStats, (Device, CaptureStats*))                                           \
  X(DeviceGetRetiredPages_v2, (Device, RetirementCause, unsigned*, Uint64*, Uint64*))     \
  X(SystemGetConfComputeState, (ConfidentialComputing*))                                  \
  X(GpmQueryDeviceSupport, (Device, GpmSupport*))                                         \
  X(GpmSampleAlloc, (GpmSample*))                                                         \
  X(GpmSampleFree, (GpmSample))                                                           \
  X(GpmSampleGet, (Device, GpmSample))                                                    \
  X(GpmMigSampleGet, (Device, unsigned, GpmSample))                                       \
  X(GpmMetricsGet, (GpmMetrics*))                                                         \
  X(EventSetCreate, (EventSet*))                                                          \
  X(EventSetFree, (EventSet))                                                             \
  X(EventSetWait_v2, (EventSet, EventData*, unsigned))                                    \
  X(DeviceRegisterEvents, (Device, Uint64, EventSet))                                     \
  X(DeviceSetComputeMode, (Device, ComputeMode))                                          \
  X(DeviceSetPersistenceMode, (Device, Enabled))                                          \
  X(DeviceGetPowerManagementLimitConstraints, (Device, unsigned*, unsigned*))             \
  X(DeviceGetPowerManagementDefaultLimit, (Device, unsigned*))                            \
  X(DeviceSetPowerManagementLimit, (Device, unsigned))                                    \
  X(DeviceSetGpuLockedClocks, (Device, unsigned, unsigned))                               \
  X(DeviceResetGpuLockedClocks, (Device))                                                 \
  X(DeviceSetEccMode, (Device, Enabled))                                                  \
  X(DeviceClearEccErrorCounts, (Device, EccCounter))                                      \
  X(DeviceSetMigMode, (Device, unsigned, Return*))                                        \
  X(DeviceGetGpuInstanceProfileInfoV, (Device, unsigned, GpuInstanceProfile*))            \
  X(DeviceGetGpuInstanceRemainingCapacity, (Device, unsigned, unsigned*))                 \
  X(DeviceCreateGpuInstance, (Device, unsigned, GpuInstance*))                            \
  X(DeviceGetGpuInstanceById, (Device, unsigned, GpuInstance*))                           \
  X(GpuInstanceGetInfo, (GpuInstance, GpuInstanceInfo*))                                  \
  X(GpuInstanceDestroy, (GpuInstance))                                                    \
  X(GpuInstanceGetComputeInstanceProfileInfo,                                             \
    (GpuInstance, unsigned, unsigned, ComputeInstanceProfile*))                           \
  X(GpuInstanceCreateComputeInstance, (GpuInstance, unsigned, ComputeInstance*))          \
  X(GpuInstanceGetComputeInstanceById, (GpuInstance, unsigned, ComputeInstance*))         \
  X(ComputeInstanceDestroy, (ComputeInstance))

/// The functions that the simulator's library also exports, for clients other than the probe.
#define GPUWARD_NVML_CLIENT_FUNCTIONS(X)               \
  X(Init, ())                                          \
  X(InitWithFlags, (unsigned))                         \
  X(SystemGetCudaDriverVersion_v2, (int*))             \
  X(SystemGetProcessName, (unsigned, char*, unsigned)) \
  X(DeviceGetIndex, (Device, unsigned*))               \
  X(DeviceIsMigDeviceHandle, (Device, unsigned*))      \
  X(DeviceGetDeviceHandleFromMigDeviceHandle, (Device, Device*))

namespace gpuward::nvml {

/// Only gpuward's NVML front exports this symbol, so a probe never mistakes the front for a driver.
inline constexpr const char* kFrontSymbol = "gpuwardFront";

/// Only the simulator's library exports this `const char* ()`. It returns the scenario's name.
inline constexpr const char* kScenarioSymbol = "gpuwardSimulatedScenario";

}  // namespace gpuward::nvml
