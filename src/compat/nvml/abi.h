// The part of NVML's ABI that only the front needs, in addition to nvml/functions.h. abi_test.cc
// checks it against NVIDIA's own header.
#pragma once

#include "nvml/types.h"

/// The functions that the front implements, and that neither the probe nor the simulator has.
#define GPUWARD_NVML_FRONT_FUNCTIONS(X)                                            \
  X(DeviceClearCpuAffinity, (Device))                                              \
  X(DeviceGetAccountingBufferSize, (Device, unsigned*))                            \
  X(DeviceGetAccountingMode, (Device, Enabled*))                                   \
  X(DeviceGetApplicationsClock, (Device, Clock, unsigned*))                        \
  X(DeviceGetArchitecture, (Device, unsigned*))                                    \
  X(DeviceGetAttributes, (Device, DeviceAttributes*))                              \
  X(DeviceGetAutoBoostedClocksEnabled, (Device, Enabled*, Enabled*))               \
  X(DeviceGetBoardId, (Device, unsigned*))                                         \
  X(DeviceGetBusType, (Device, unsigned*))                                         \
  X(DeviceGetClock, (Device, Clock, unsigned, unsigned*))                          \
  X(DeviceGetConfComputeProtectedMemoryUsage, (Device, Memory*))                   \
  X(DeviceGetCount, (unsigned*))                                                   \
  X(DeviceGetCpuAffinityWithinScope, (Device, unsigned, unsigned long*, unsigned)) \
  X(DeviceGetDefaultApplicationsClock, (Device, Clock, unsigned*))                 \
  X(DeviceGetDetailedEccErrors, (Device, EccError, EccCounter, EccErrorCounts*))   \
  X(DeviceGetDisplayMode, (Device, Enabled*))                                      \
  X(DeviceGetEncoderStats, (Device, unsigned*, unsigned*, unsigned*))              \
  X(DeviceGetFanSpeedRPM, (Device, FanRate*))                                      \
  X(DeviceGetGpuMaxPcieLinkGeneration, (Device, unsigned*))                        \
  X(DeviceGetGpuOperationMode, (Device, unsigned*, unsigned*))                     \
  X(DeviceGetGspFirmwareMode, (Device, unsigned*, unsigned*))                      \
  X(DeviceGetGspFirmwareVersion, (Device, char*))                                  \
  X(DeviceGetHandleByIndex, (unsigned, Device*))                                   \
  X(DeviceGetHandleByPciBusId, (const char*, Device*))                             \
  X(DeviceGetHandleBySerial, (const char*, Device*))                               \
  X(DeviceGetHandleByUUIDV, (const Uuid*, Device*))                                \
  X(DeviceGetHostVgpuMode, (Device, unsigned*))                                    \
  X(DeviceGetInforomVersion, (Device, unsigned, char*, unsigned))                  \
  X(DeviceGetJpgUtilization, (Device, unsigned*, unsigned*))                       \
  X(DeviceGetLastBBXFlushTime, (Device, Uint64*, unsigned long*))                  \
  X(DeviceGetMaxCustomerBoostClock, (Device, Clock, unsigned*))                    \
  X(DeviceGetMemoryBusWidth, (Device, unsigned*))                                  \
  X(DeviceGetModuleId, (Device, unsigned*))                                        \
  X(DeviceGetMultiGpuBoard, (Device, unsigned*))                                   \
  X(DeviceGetNumGpuCores, (Device, unsigned*))                                     \
  X(DeviceGetNvLinkErrorCounter, (Device, unsigned, unsigned, Uint64*))            \
  X(DeviceGetNvLinkRemotePciInfo, (Device, unsigned, PciInfo*))                    \
  X(DeviceGetNvLinkVersion, (Device, unsigned, unsigned*))                         \
  X(DeviceGetOfaUtilization, (Device, unsigned*, unsigned*))                       \
  X(DeviceGetPciInfo, (Device, PciInfo*))                                          \
  X(DeviceGetPciInfo_v2, (Device, PciInfo*))                                       \
  X(DeviceGetPcieLinkMaxSpeed, (Device, unsigned*))                                \
  X(DeviceGetPcieSpeed, (Device, unsigned*))                                       \
  X(DeviceGetPowerManagementMode, (Device, Enabled*))                              \
  X(DeviceGetPowerState, (Device, PerformanceState*))                              \
  X(DeviceGetProcessesUtilizationInfo, (Device, ProcessUsageList*))                \
  X(DeviceGetRetiredPages, (Device, unsigned, unsigned*, Uint64*))                 \
  X(DeviceGetRetiredPagesPendingStatus, (Device, Enabled*))                        \
  X(DeviceGetRetiredPages_v2, (Device, unsigned, unsigned*, Uint64*, Uint64*))     \
  X(DeviceGetRunningProcessDetailList, (Device, ProcessDetailList*))               \
  X(DeviceGetSupportedClocksEventReasons, (Device, Uint64*))                       \
  X(DeviceGetSupportedClocksThrottleReasons, (Device, Uint64*))                    \
  X(DeviceGetSupportedGraphicsClocks, (Device, unsigned, unsigned*, unsigned*))    \
  X(DeviceGetSupportedMemoryClocks, (Device, unsigned*, unsigned*))                \
  X(DeviceGetTopologyNearestGpus, (Device, TopologyLevel, unsigned*, Device*))     \
  X(DeviceGetVirtualizationMode, (Device, unsigned*))                              \
  X(DeviceOnSameBoard, (Device, Device, int*))                                     \
  X(DeviceSetCpuAffinity, (Device))                                                \
  X(SystemGetTopologyGpuSet, (unsigned, unsigned*, Device*))

namespace gpuward::nvml {

/// nvmlUUID_v1_t: a UUID, as text or as 16 bytes.
struct Uuid {
  unsigned version;
  unsigned type;
  std::array<char, 41> value;
};

/// nvmlFanSpeedInfo_v1_t: a request for one fan's revolutions per minute.
struct FanRate {
  unsigned version;
  unsigned fan;
  unsigned rpm;
};

/// nvmlEccErrorCounts_t: the errors in the first four values of `MemoryLocation`.
struct EccErrorCounts {
  std::array<Uint64, 4> by_location;
};

/// nvmlProcessDetail_v1_t: `ProcessInfo` with the memory that confidential computing protects.
struct ProcessDetail {
  unsigned pid;
  Uint64 used_memory;
  unsigned gpu_instance;
  unsigned compute_instance;
  Uint64 protected_memory;
};

/// nvmlProcessDetailList_v1_t: a request for a GPU's processes.
struct ProcessDetailList {
  unsigned version;
  unsigned mode;  ///< 0 asks for compute processes, 1 for graphics, and 2 for MPS.
  unsigned count;
  ProcessDetail* processes;
};

/// nvmlProcessUtilizationInfo_v1_t: `ProcessSample` with two more engines.
struct ProcessUsage {
  Uint64 timestamp;
  unsigned pid;
  unsigned sm;
  unsigned memory;
  unsigned encoder;
  unsigned decoder;
  unsigned jpeg;
  unsigned optical_flow;
};

/// nvmlProcessesUtilizationInfo_v1_t: a request for the samples that are newer than `last_seen`.
struct ProcessUsageList {
  unsigned version;
  unsigned count;
  Uint64 last_seen;
  ProcessUsage* samples;
};

inline constexpr unsigned kUuidAsText = 1;
inline constexpr unsigned kUuidAsBytes = 2;
inline constexpr unsigned kPcieBus = 2;
inline constexpr unsigned kGspVersionBytes = 64;
/// The nvmlPageRetirementCause_t of an uncorrected error. The other cause is 0.
inline constexpr unsigned kRetiredForUncorrected = 1;

}  // namespace gpuward::nvml
