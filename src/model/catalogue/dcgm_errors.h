// Chooses the nearest of DCGM's error codes for a finding of gpuward. Scripts and alerts decide by
// these codes whether to drain a node. The function keeps no state.
#pragma once

#include <string_view>

namespace gpuward {

/// The values of DCGM's dcgmErrorSeverity_t.
enum class ErrorSeverity { kMonitor = 1, kIsolate, kUnknown, kTriage, kConfig, kReset };

/// The values of DCGM's dcgmErrorCategory_t that gpuward uses.
enum class ErrorCategory {
  kNone = 0,
  kPerformanceThreshold = 1,
  kPerformanceViolation = 2,
  kSoftwareConfig = 3,
  kXid = 5,
  kOtherSoftware = 8,
  kThermal = 9,
  kMemory = 10,
  kNvlink = 11,
  kPcie = 13,
  kPower = 14,
  kOtherHardware = 15,
};

struct DcgmError {
  int id;  ///< A value of DCGM's dcgmError_t.
  ErrorSeverity severity;
  ErrorCategory category;
  /// dcgm-exporter's name for the error, without "DCGM_FR_". Only a finding's error has it.
  std::string_view name = {};
};

inline constexpr DcgmError kUnclassifiedError{1, ErrorSeverity::kUnknown, ErrorCategory::kNone,
                                              "UNKNOWN"};

DcgmError ErrorForFinding(std::string_view code);

}  // namespace gpuward
