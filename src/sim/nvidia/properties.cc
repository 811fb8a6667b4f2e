// The stand-in's functions that report a GPU's properties, further texts and supported clocks.

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ranges>
#include <utility>
#include <vector>

#include <fmt/core.h>

#include "sim/nvidia/entry.h"

namespace gpuward::nvml {

using namespace sim;

namespace {

constexpr double kMega = 1e6;
constexpr double kAllThrottleReasons = 0x1FF;

/// Implements a call for a value that every GPU has, whether or not its scenario gives the value.
template <typename Number>
Return ReturnValueOr(NvmlCall call, Device device, ValueKey key, double fallback, Number* out) {
  return OnGpu(call, device,
               [&](const CallTarget& t) { return t.ReturnValueOr(key, fallback, out); });
}

/// Implements a call that returns two values. The second one defaults to the first.
template <typename Number>
Return ReturnPair(NvmlCall call, Device device, ValueKey first_key, Number* first,
                  ValueKey second_key, Number* second) {
  return OnGpu(call, device, [&](const CallTarget& t) {
    t.ReturnValueOr(second_key, t.gpu[first_key].idle, second);
    return t.ReturnValue(first_key, first);
  });
}

template <typename Struct>
bool HasVersion(const Struct* request, unsigned version) {
  return request->version == VersionWord<Struct>(version);
}

/// Returns nvmlDeviceArchitecture_t, which counts from 2 for Kepler.
int ArchitectureOf(const SimGpu& gpu) {
  constexpr std::array kFirstCapabilities{50U, 60U, 70U, 75U, 80U, 89U, 90U, 100U};
  return 2 + static_cast<int>(std::ranges::upper_bound(kFirstCapabilities, gpu.compute_capability) -
                              kFirstCapabilities.begin());
}

Uint64 NumberIn(std::string_view text) {
  return std::strtoull(std::string(text).c_str(), nullptr, 0);
}

/// Reads a text such as "2619:1980-345/15 1593:1980-345/15". Each word has a memory clock, then the
/// highest and the lowest core clock, and then their step.
std::vector<std::pair<unsigned, unsigned>> SupportedClocksOf(const SimGpu& gpu) {
  constexpr unsigned kMaxMegahertz = 100'000;
  std::vector<std::pair<unsigned, unsigned>> pairs;
  const std::string text(gpu.TextOr(SimText::kSupportedClocks));
  unsigned memory = 0;
  unsigned highest = 0;
  unsigned lowest = 0;
  unsigned step = 0;
  int length = 0;
  for (const char* rest = text.c_str();
       std::sscanf(rest, " %5u:%5u-%5u/%5u%n", &memory, &highest, &lowest, &step, &length) == 4 &&
       step > 0;
       rest += length) {
    for (unsigned core = highest; core >= lowest && core < kMaxMegahertz; core -= step)
      pairs.emplace_back(memory, core);
  }
  return pairs;
}

Return ReturnList(const std::vector<unsigned>& list, unsigned* count, unsigned* out) {
  if (list.empty()) return Return::kNotSupported;
  if (std::exchange(*count, list.size()) < list.size()) return Return::kInsufficientSize;
  std::ranges::copy(list, out);
  return Return::kSuccess;
}

}  // namespace

Return nvmlDeviceGetNumGpuCores(Device device, unsigned* value) {
  return ReturnValue(NvmlCall::kDeviceGetNumGpuCores, device, "cores", value);
}

Return nvmlDeviceGetMemoryBusWidth(Device device, unsigned* value) {
  return ReturnValue(NvmlCall::kDeviceGetMemoryBusWidth, device, "memory_bus_bits", value);
}

Return nvmlDeviceGetModuleId(Device device, unsigned* value) {
  return ReturnValue(NvmlCall::kDeviceGetModuleId, device, "module_id", value);
}

Return nvmlDeviceGetGpuMaxPcieLinkGeneration(Device device, unsigned* value) {
  return ReturnValue(NvmlCall::kDeviceGetGpuMaxPcieLinkGeneration, device,
                     "pcie_gpu_max_generation", value);
}

Return nvmlDeviceGetDisplayMode(Device device, Enabled* value) {
  return ReturnValue(NvmlCall::kDeviceGetDisplayMode, device, "display_attached", value);
}

Return nvmlDeviceGetHostVgpuMode(Device device, HostVgpuMode* value) {
  return ReturnValue(NvmlCall::kDeviceGetHostVgpuMode, device, "host_vgpu_mode_code", value);
}

Return nvmlDeviceGetMultiGpuBoard(Device device, unsigned* value) {
  return ReturnValueOr(NvmlCall::kDeviceGetMultiGpuBoard, device, "on_multi_gpu_board", 0, value);
}

Return nvmlDeviceGetVirtualizationMode(Device device, VirtualizationMode* value) {
  return ReturnValueOr(NvmlCall::kDeviceGetVirtualizationMode, device, "virtualization_mode_code",
                       0, value);
}

Return nvmlDeviceGetAccountingMode(Device device, Enabled* value) {
  return ReturnValueOr(NvmlCall::kDeviceGetAccountingMode, device, "accounting_enabled", 0, value);
}

Return nvmlDeviceGetAccountingBufferSize(Device device, unsigned* value) {
  return ReturnValueOr(NvmlCall::kDeviceGetAccountingBufferSize, device, "accounting_buffer_size",
                       4000, value);
}

Return nvmlDeviceGetSupportedClocksEventReasons(Device device, Uint64* value) {
  return ReturnValueOr(NvmlCall::kDeviceGetSupportedClocksEventReasons, device,
                       "supported_throttle_mask", kAllThrottleReasons, value);
}

Return nvmlDeviceGetSupportedClocksThrottleReasons(Device device, Uint64* value) {
  return ReturnValueOr(NvmlCall::kDeviceGetSupportedClocksThrottleReasons, device,
                       "supported_throttle_mask", kAllThrottleReasons, value);
}

Return nvmlDeviceGetArchitecture(Device device, unsigned* value) {
  return OnGpu(NvmlCall::kDeviceGetArchitecture, device, [&](const CallTarget& t) {
    return t.ReturnValueOr("architecture_code", ArchitectureOf(t.gpu), value);
  });
}

Return nvmlDeviceGetBoardId(Device device, unsigned* value) {
  return OnGpu(NvmlCall::kDeviceGetBoardId, device, [&](const CallTarget& t) {
    return t.ReturnValueOr("board_id",
                           t.gpu.pci_domain << 16 | t.gpu.pci_bus << 8 | t.gpu.pci_device, value);
  });
}

Return nvmlDeviceGetPlatformInfo(Device device, PlatformInfo* info) {
  if (!HasVersion(info, 2)) return Return::kArgumentVersionMismatch;
  return OnGpu(NvmlCall::kDeviceGetPlatformInfo, device, [&](const CallTarget& t) {
    *info = {info->version, {}, {}, 0, 0, 0, 0, 0};
    const Uint64 guid = NumberIn(t.gpu.TextOr(SimText::kFabricGuid));
    std::memcpy(info->guid.data(), &guid, sizeof guid);
    t.gpu.TextOr(SimText::kChassisSerial)
        .copy(info->chassis_serial.data(), info->chassis_serial.size());
    t.ReturnValue("tray_index", &info->tray);
    t.ReturnValue("host_id", &info->host);
    t.ReturnValue("peer_type_code", &info->peer_type);
    t.ReturnValue("module_id", &info->module);
    return t.ReturnValue("slot_number", &info->slot);
  });
}

Return nvmlDeviceGetPdi(Device device, ChipId* id) {
  if (!HasVersion(id, 1)) return Return::kArgumentVersionMismatch;
  return OnGpu(NvmlCall::kDeviceGetPdi, device, [&](const CallTarget& t) {
    if (DriverBranch(t.state) < 580) return Return::kFunctionNotFound;
    id->value = NumberIn(t.gpu.TextOr(SimText::kChipId, fmt::format("0x{}", t.gpu.serial.View())));
    return id->value == 0 ? Return::kNotSupported : Return::kSuccess;
  });
}

Return nvmlDeviceGetInforomVersion(Device device, InforomObject object, char* text, unsigned size) {
  constexpr std::array kTexts{SimText::kInforomOem, SimText::kInforomEcc, SimText::kInforomPower};
  if (object > InforomObject::kPower) return Return::kNotSupported;
  const auto version = [&](const CallTarget& t) {
    return std::string(t.gpu.TextOr(kTexts[static_cast<std::size_t>(object)]));
  };
  return ReturnText(NvmlCall::kDeviceGetInforomVersion, device, version, text, size);
}

Return nvmlDeviceGetGspFirmwareVersion(Device device, char* text) {
  constexpr unsigned kBufferBytes = 64;
  const auto version = [](const CallTarget& t) {
    const bool is_on = t.gpu["gsp_enabled"].idle != 0;
    return std::string(t.gpu.TextOr(SimText::kGsp, is_on ? t.state.driver_version.View() : ""));
  };
  return ReturnText(NvmlCall::kDeviceGetGspFirmwareVersion, device, version, text, kBufferBytes);
}

Return nvmlDeviceGetGspFirmwareMode(Device device, unsigned* enabled, unsigned* by_default) {
  return ReturnPair(NvmlCall::kDeviceGetGspFirmwareMode, device, "gsp_enabled", enabled,
                    "gsp_enabled_by_default", by_default);
}

Return nvmlDeviceGetGpuOperationMode(Device device, OperationMode* current,
                                     OperationMode* pending) {
  return ReturnPair(NvmlCall::kDeviceGetGpuOperationMode, device, "operation_mode_code", current,
                    "pending_operation_mode_code", pending);
}

Return nvmlDeviceGetAutoBoostedClocksEnabled(Device device, Enabled* enabled, Enabled* by_default) {
  return ReturnPair(NvmlCall::kDeviceGetAutoBoostedClocksEnabled, device, "auto_boost_enabled",
                    enabled, "auto_boost_enabled_by_default", by_default);
}

Return nvmlDeviceGetDramEncryptionMode(Device device, DramEncryption* current,
                                       DramEncryption* pending) {
  if (!HasVersion(current, 1) || !HasVersion(pending, 1)) return Return::kArgumentVersionMismatch;
  return ReturnPair(NvmlCall::kDeviceGetDramEncryptionMode, device, "dram_encryption_enabled",
                    &current->state, "pending_dram_encryption_enabled", &pending->state);
}

Return nvmlDeviceGetLastBBXFlushTime(Device device, Uint64* time, unsigned long* microseconds) {
  return OnGpu(NvmlCall::kDeviceGetLastBBXFlushTime, device, [&](const CallTarget& t) {
    *microseconds = 0;
    t.ReturnValue("log_flush_duration_seconds", microseconds, 1e-6);
    return t.ReturnValue("log_flush_unix_seconds", time, 1e-6);
  });
}

Return nvmlDeviceGetAddressingMode(Device device, AddressingMode* mode) {
  if (!HasVersion(mode, 1)) return Return::kArgumentVersionMismatch;
  return ReturnValue(NvmlCall::kDeviceGetAddressingMode, device, "addressing_mode_code",
                     &mode->value);
}

Return nvmlDeviceGetC2cModeInfoV(Device device, C2cMode* mode) {
  return ReturnValue(NvmlCall::kDeviceGetC2cModeInfoV, device, "c2c_enabled", &mode->enabled);
}

Return nvmlDeviceGetCapabilities(Device device, Capabilities* capabilities) {
  if (!HasVersion(capabilities, 1)) return Return::kArgumentVersionMismatch;
  return ReturnValueOr(NvmlCall::kDeviceGetCapabilities, device, "capabilities_mask", 0,
                       &capabilities->mask);
}

// Confidential computing is on for the whole node if it is on for any GPU.
Return nvmlSystemGetConfComputeState(ConfidentialComputing* mode) {
  return OnDriver(NvmlCall::kSystemGetConfComputeState, [&](SimState& state) {
    const auto is_on = [](const SimGpu& gpu) {
      return gpu["confidential_computing_enabled"].idle != 0;
    };
    *mode = {0, std::ranges::any_of(state.Gpus(), is_on) ? 1U : 0U, 0};
    return Return::kSuccess;
  });
}

Return nvmlDeviceGetConfComputeProtectedMemoryUsage(Device device, Memory* memory) {
  return OnGpu(
      NvmlCall::kDeviceGetConfComputeProtectedMemoryUsage, device, [&](const CallTarget& t) {
        *memory = {};
        t.ReturnValue("protected_memory_used_bytes", &memory->used);
        const Return status = t.ReturnValueOr("protected_memory_total_bytes", 0, &memory->total);
        memory->free = memory->total - std::min(memory->used, memory->total);
        return status;
      });
}

Return nvmlDeviceGetFBCStats(Device device, CaptureStats* stats) {
  return OnGpu(NvmlCall::kDeviceGetFBCStats, device, [&](const CallTarget& t) {
    *stats = {};
    t.ReturnValue("capture_frames_per_second", &stats->frames_per_second);
    t.ReturnValue("capture_latency_seconds", &stats->latency_microseconds, 1e-6);
    return t.ReturnValueOr("capture_sessions", 0, &stats->sessions);
  });
}

Return nvmlDeviceGetMaxCustomerBoostClock(Device device, Clock clock, unsigned* megahertz) {
  if (clock > Clock::kSm) return Return::kNotSupported;
  return ReturnValue(NvmlCall::kDeviceGetMaxCustomerBoostClock, device, "max_boost_clock_hertz",
                     megahertz, kMega);
}

Return nvmlDeviceGetApplicationsClock(Device device, Clock clock, unsigned* megahertz) {
  return ReturnValue(NvmlCall::kDeviceGetApplicationsClock, device,
                     clock == Clock::kMemory ? ValueKey("application_memory_clock_hertz")
                                             : ValueKey("application_core_clock_hertz"),
                     megahertz, kMega);
}

Return nvmlDeviceGetDefaultApplicationsClock(Device device, Clock clock, unsigned* megahertz) {
  return ReturnValue(NvmlCall::kDeviceGetDefaultApplicationsClock, device,
                     clock == Clock::kMemory ? ValueKey("default_application_memory_clock_hertz")
                                             : ValueKey("default_application_core_clock_hertz"),
                     megahertz, kMega);
}

Return nvmlDeviceGetSupportedMemoryClocks(Device device, unsigned* count, unsigned* megahertz) {
  return OnGpu(NvmlCall::kDeviceGetSupportedMemoryClocks, device, [&](const CallTarget& t) {
    std::vector<unsigned> clocks;
    for (const auto& [memory, core] : SupportedClocksOf(t.gpu)) {
      if (clocks.empty() || clocks.back() != memory) clocks.push_back(memory);
    }
    return ReturnList(clocks, count, megahertz);
  });
}

Return nvmlDeviceGetSupportedGraphicsClocks(Device device, unsigned memory_megahertz,
                                            unsigned* count, unsigned* megahertz) {
  return OnGpu(NvmlCall::kDeviceGetSupportedGraphicsClocks, device, [&](const CallTarget& t) {
    std::vector<unsigned> clocks;
    for (const auto& [memory, core] : SupportedClocksOf(t.gpu)) {
      if (memory == memory_megahertz) clocks.push_back(core);
    }
    return ReturnList(clocks, count, megahertz);
  });
}

}  // namespace gpuward::nvml
