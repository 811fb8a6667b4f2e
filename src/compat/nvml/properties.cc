// Implements the NVML functions that describe a GPU's hardware, its place in a rack, and its modes.

#include "compat/nvml/front.h"

namespace gpuward::nvml {

using namespace compat;
using enum Property;

Return nvmlDeviceGetArchitecture(Device device, unsigned* architecture) {
  return GetNumber(device, kArchitecture, architecture);
}

Return nvmlDeviceGetNumGpuCores(Device device, unsigned* cores) {
  return GetNumber(device, kCores, cores);
}

Return nvmlDeviceGetMemoryBusWidth(Device device, unsigned* bits) {
  return GetNumber(device, kMemoryBusBits, bits);
}

Return nvmlDeviceGetBoardId(Device device, unsigned* id) { return GetNumber(device, kBoardId, id); }

Return nvmlDeviceGetMultiGpuBoard(Device device, unsigned* is_shared) {
  return GetNumber(device, kOnMultiGpuBoard, is_shared);
}

Return nvmlDeviceGetModuleId(Device device, unsigned* id) {
  return GetNumber(device, kModuleId, id);
}

Return nvmlDeviceGetGpuMaxPcieLinkGeneration(Device device, unsigned* generation) {
  return GetNumber(device, kPcieGpuMaxGeneration, generation);
}

Return nvmlDeviceGetDisplayMode(Device device, Enabled* attached) {
  return GetNumber(device, kDisplayAttached, attached);
}

Return nvmlDeviceGetVirtualizationMode(Device device, unsigned* mode) {
  return GetNumber(device, kVirtualizationMode, mode);
}

Return nvmlDeviceGetHostVgpuMode(Device device, unsigned* mode) {
  return GetNumber(device, kHostVgpuMode, mode);
}

Return nvmlDeviceGetGpuOperationMode(Device device, unsigned* current, unsigned* pending) {
  return GetMode(device, kOperationMode, current, kPendingOperationMode, pending);
}

Return nvmlDeviceGetAccountingMode(Device device, Enabled* mode) {
  return GetNumber(device, kAccountingEnabled, mode);
}

Return nvmlDeviceGetAccountingBufferSize(Device device, unsigned* processes) {
  return GetNumber(device, kAccountingBufferSize, processes);
}

Return nvmlDeviceGetGspFirmwareMode(Device device, unsigned* enabled, unsigned* by_default) {
  return GetNumbers(device, kGspEnabled, enabled, kGspEnabledByDefault, by_default);
}

Return nvmlDeviceGetConfComputeProtectedMemoryUsage(Device device, Memory* out) {
  if (!out) return Return::kInvalidArgument;
  const Return status =
      GetNumbers(device, kProtectedMemoryTotal, &out->total, kProtectedMemoryUsed, &out->used);
  if (status == Return::kSuccess) out->free = out->total - std::min(out->total, out->used);
  return status;
}

Return nvmlDeviceGetLastBBXFlushTime(Device device, Uint64* time, unsigned long* duration) {
  return WithDevice(device, [&](const gpuward_device& d) {
    return OutputWriter(d)
        .Require(kLogFlushTime, time, kNano)
        .Require(kLogFlushDuration, duration, kMicro)
        .Status();
  });
}

}  // namespace gpuward::nvml
