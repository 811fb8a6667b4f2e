// The part of NVML's ABI that only the front needs, in addition to nvml/functions.h. abi_test.cc
// checks it against NVIDIA's own header.
#pragma once

#include "nvml/types.h"

/// The functions that the front implements, and that neither the probe nor the simulator has.
#define GPUWARD_NVML_FRONT_FUNCTIONS(X)                                            \
  X(DeviceClearCpuAffinity, (Device))                                              \
  X(DeviceGetAttributes, (Device, DeviceAttributes*))                              \
  X(DeviceGetBusType, (Device, unsigned*))                                         \
  X(DeviceGetClock, (Device, Clock, unsigned, unsigned*))                          \
  X(DeviceGetCount, (unsigned*))                                                   \
  X(DeviceGetCpuAffinityWithinScope, (Device, unsigned, unsigned long*, unsigned)) \
  X(DeviceGetDetailedEccErrors, (Device, EccError, EccCounter, EccErrorCounts*))   \
  X(DeviceGetFanSpeedRPM, (Device, FanRate*))                                      \
  X(DeviceGetHandleByIndex, (unsigned, Device*))                                   \
  X(DeviceGetHandleByPciBusId, (const char*, Device*))                             \
  X(DeviceGetHandleBySerial, (const char*, Device*))                               \
  X(DeviceGetHandleByUUIDV, (const Uuid*, Device*))                                \
  X(DeviceGetNvLinkErrorCounter, (Device, unsigned, unsigned, Uint64*))            \
  X(DeviceGetNvLinkRemotePciInfo, (Device, unsigned, PciInfo*))                    \
  X(DeviceGetPciInfo, (Device, PciInfo*))                                          \
  X(DeviceGetPciInfo_v2, (Device, PciInfo*))                                       \
  X(DeviceGetPcieLinkMaxSpeed, (Device, unsigned*))                                \
  X(DeviceGetPcieSpeed, (Device, unsigned*))                                       \
  X(DeviceGetPowerManagementMode, (Device, Enabled*))                              \
  X(DeviceGetPowerState, (Device, PerformanceState*))                              \
  X(DeviceGetProcessesUtilizationInfo, (Device, ProcessUsageList*))                \
  X(DeviceGetRetiredPages, (Device, RetirementCause, unsigned*, Uint64*))          \
  X(DeviceGetRetiredPagesPendingStatus, (Device, Enabled*))                        \
  X(DeviceGetRunningProcessDetailList, (Device, ProcessDetailList*))               \
  X(DeviceGetTopologyNearestGpus, (Device, TopologyLevel, unsigned*, Device*))     \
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

}  // namespace gpuward::nvml
