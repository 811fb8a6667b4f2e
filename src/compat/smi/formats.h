// The ways in which nvidia-smi shows numbers. These functions keep no state.
#pragma once

#include "compat/smi/field.h"

namespace gpuward::compat::smi {

/// Formats a whole number as "0x" and at least `digits` digits in upper case.
std::string Hexadecimal(double number, int digits);
std::string LowerCaseHexadecimal(double number);
std::string RoundedMebibytes(double bytes);
std::string PerformanceStateName(double state);
std::string AtomicOperations(double mask);
std::string LocalTime(double unix_seconds);

constexpr Format Words(const char* words) { return {.words = words}; }

template <int kDigits>
inline constexpr Format kHex{.custom = [](double number) { return Hexadecimal(number, kDigits); },
                             .prefix_in_xml = false};

inline constexpr Format kRatio{" %", "%", 100};
inline constexpr Format kPreciseRatio{"%", "%", 100, 2};
inline constexpr Format kMib{.suffix = " MiB", .unit = "MiB", .custom = RoundedMebibytes};
inline constexpr Format kKibPerSecond{" KB/s", "", 1.0 / 1024};
inline constexpr Format kMhz{" MHz", "MHz", 1e-6};
inline constexpr Format kWatts{" W", "W", 1, 2};
inline constexpr Format kWattsPerSecond{.unit = "W/s"};
inline constexpr Format kCelsius{" C"};
inline constexpr Format kSeconds{.unit = "seconds"};
inline constexpr Format kMilliseconds{" ms", "ms", 1e3};
inline constexpr Format kMicroseconds{" us", "us", 1e6};
inline constexpr Format kBareMicroseconds{.scale = 1e6};
inline constexpr Format kLanes{"x"};
inline constexpr Format kBanks{" bank(s)"};
inline constexpr Format kLowerHex{.custom = LowerCaseHexadecimal};
inline constexpr Format kPState{.custom = PerformanceStateName};
inline constexpr Format kAtomics{.custom = AtomicOperations};
inline constexpr Format kTime{.custom = LocalTime};

// The words of flags, and of NVML's codes.
inline constexpr Format kEnabled = Words("Disabled|Enabled");
inline constexpr Format kLowerEnabled = Words("disabled|enabled");
inline constexpr Format kActive = Words("Not Active|Active");
inline constexpr Format kYes = Words("No|Yes");
inline constexpr Format kOn = Words("Off|On");
inline constexpr Format kSupported = Words("N/A|Supported");
inline constexpr Format kValid = Words("valid|corrupted");
inline constexpr Format kArchitectures = Words(
    "Unknown|Unknown|Kepler|Maxwell|Pascal|Volta|Turing|Ampere|Ada Lovelace|Hopper|Blackwell");
inline constexpr Format kAddressingModes = Words("None|HMM|ATS");
inline constexpr Format kPeerTypes = Words("Direct Connected|Switch Connected");
inline constexpr Format kOperationModes = Words("All On|Compute|Low Double Precision");
inline constexpr Format kVirtualizationModes = Words("None|Pass-Through|VGPU|Host VGPU|Host VSGA");
inline constexpr Format kHostVgpuModes = Words("Non SR-IOV|SR-IOV");
inline constexpr Format kRecoveryActions = Words("None|Reset|Reboot|Drain P2P|Drain and Reset");
inline constexpr Format kRetirementCauses = Words("Single Bit ECC|Double Bit ECC");
inline constexpr Format kFabricStates = Words("N/A|Not Started|In Progress|Completed");
inline constexpr Format kFabricSummaries = Words("N/A|Healthy|Unhealthy|Limited Capacity");
inline constexpr Format kFabricBandwidths = Words("N/A|Degraded|Full");
inline constexpr Format kFabricFlag = Words("N/A|True|False");
inline constexpr Format kFabricFaults = Words(
    "N/A|None|Incorrect SysGUID|Incorrect Chassis Serial Number|No Partition|Insufficient NVLinks|"
    "Incompatible GPU Firmware|Invalid Location|Invalid GPU State");

}  // namespace gpuward::compat::smi
