// Implements the NVML functions that describe a GPU's hardware, its place in a rack, and its modes.

#include <cstdlib>
#include <cstring>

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

Return nvmlDeviceGetPdi(Device device, ChipId* out) {
  if (const Return status = CheckVersion(out); status != Return::kSuccess) return status;
  return WithDevice(device, [&](const gpuward_device& d) {
    const char* text = gpuward_text(&d, kChipIdKey);
    if (*text == '\0') return Return::kNotSupported;
    return WriteOutput(&out->value, std::strtoull(text, nullptr, 16));
  });
}

// The two versions of the struct differ only in the names of their members.
Return nvmlDeviceGetPlatformInfo(Device device, PlatformInfo* out) {
  if (const Return status = CheckVersion(out, 2);
      status != Return::kSuccess && CheckVersion(out, 1) != Return::kSuccess)
    return status;
  return WithDevice(device, [&](const gpuward_device& d) {
    *out = {out->version, {}, {}, 0, 0, 0, 0, 0};
    const Uint64 guid = std::strtoull(gpuward_text(&d, kFabricGuidKey), nullptr, 16);
    std::memcpy(out->guid.data(), &guid, sizeof guid);
    const char* serial = gpuward_text(&d, kChassisSerialKey);
    std::memcpy(out->chassis_serial.data(), serial, strnlen(serial, out->chassis_serial.size()));
    return OutputWriter(d)
        .Require(kSlotNumber, &out->slot)
        .Require(kTrayIndex, &out->tray)
        .Require(kHostId, &out->host)
        .Require(kPeerType, &out->peer_type)
        .IfKnown(kModuleId, &out->module)
        .Status();
  });
}

Return nvmlDeviceGetCapabilities(Device device, Capabilities* out) {
  return GetVersionedNumber(device, kCapabilities, out, &Capabilities::mask);
}

Return nvmlDeviceGetAddressingMode(Device device, AddressingMode* out) {
  return GetVersionedNumber(device, kAddressingMode, out, &AddressingMode::value);
}

Return nvmlDeviceGetC2cModeInfoV(Device device, C2cMode* out) {
  return out ? GetNumber(device, kC2cEnabled, &out->enabled) : Return::kInvalidArgument;
}

Return nvmlDeviceGetDramEncryptionMode(Device device, DramEncryption* current,
                                       DramEncryption* pending) {
  for (const DramEncryption* out : {current, pending}) {
    if (const Return status = CheckVersion(out); status != Return::kSuccess) return status;
  }
  return GetMode(device, kDramEncryption, &current->state, kPendingDramEncryption, &pending->state);
}

Return nvmlDeviceGetGpuMaxPcieLinkGeneration(Device device, unsigned* generation) {
  return GetNumber(device, kPcieGpuMaxGeneration, generation);
}

Return nvmlDeviceGetDisplayMode(Device device, Enabled* attached) {
  return GetNumber(device, kDisplayAttached, attached);
}

Return nvmlDeviceGetVirtualizationMode(Device device, VirtualizationMode* mode) {
  return GetNumber(device, kVirtualizationMode, mode);
}

Return nvmlDeviceGetHostVgpuMode(Device device, HostVgpuMode* mode) {
  return GetNumber(device, kHostVgpuMode, mode);
}

Return nvmlDeviceGetGpuOperationMode(Device device, OperationMode* current,
                                     OperationMode* pending) {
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
    // The agent has the time 0 until the driver has written the log for the first time.
    if (library::ReadProperty(d, kLogFlushTime).value == 0) return Return::kNotReady;
    return OutputWriter(d)
        .Require(kLogFlushTime, time, kMicro)
        .Require(kLogFlushDuration, duration, kMicro)
        .Status();
  });
}

}  // namespace gpuward::nvml
