#include "model/catalogue/dcgm_errors.h"

#include <array>

#include "model/health_checks.h"

namespace gpuward {
namespace {

using enum ErrorCategory;
using enum ErrorSeverity;

struct FindingError {
  std::string_view codes;  ///< Written as for `CodeIsAmong`.
  DcgmError error;
};

/// The first row that has a finding's code applies. The IDs, severities and categories are those
/// of DCGM 4.6.
constexpr auto kFindingErrors = std::to_array<FindingError>({
    {"pcie_errors", {3, kIsolate, kPcie, "PCI_REPLAY_RATE"}},
    {"ecc_uncorrected xid_48", {4, kIsolate, kMemory, "VOLATILE_DBE_DETECTED"}},
    {"inforom_corrupt", {9, kTriage, kOtherHardware, "CORRUPT_INFOROM"}},
    {"thermal_throttling thermal_brake", {10, kMonitor, kThermal, "CLOCK_THROTTLE_THERMAL"}},
    {"power_brake", {12, kMonitor, kPower, "CLOCK_THROTTLE_POWER"}},
    {"link_down fewer_links link_failed", {14, kTriage, kNvlink, "NVLINK_DOWN"}},
    {"row_remap_failed", {80, kReset, kMemory, "ROW_REMAP_FAILURE"}},
    {"xid_95", {81, kIsolate, kXid, "UNCONTAINED_ERROR"}},
    {"memory_repair_pending", {85, kReset, kMemory, "PENDING_ROW_REMAP"}},
    {"sxid_*", {109, kIsolate, kXid, "SXID_ERROR"}},
    {"sram_threshold", {118, kIsolate, kMemory, "SRAM_THRESHOLD"}},
    {"off_the_bus xid_79", {120, kIsolate, kOtherHardware, "FALLEN_OFF_BUS"}},
    {"reset_required", {125, kReset, kOtherHardware, "GPU_RECOVERY_RESET"}},
    {"reboot_required", {126, kIsolate, kOtherHardware, "GPU_RECOVERY_REBOOT"}},
    {"xid_*", {101, kTriage, kXid, "XID_ERROR"}},
});

}  // namespace

DcgmError ErrorForFinding(std::string_view code) {
  for (const FindingError& row : kFindingErrors) {
    if (CodeIsAmong(code, row.codes)) return row.error;
  }
  return kUnclassifiedError;
}

}  // namespace gpuward
