// What a notification can be about, and how it is written. Stored records hold the numbers of these
// enums, so add new values only at the end of an enum.
#pragma once

#include <cstdint>

#include "base/enum_names.h"

namespace gpuward {

enum class NotificationKind : std::uint8_t {
  kGpuFailed,  ///< A GPU has failed, or is unresponsive.
  kGpuLost,
  kNodeFailed,  ///< The node itself has a fatal finding.
  kNodeDown,
  kRepair,  ///< A repair has ended, or the breaker has stopped all repair.
  kRecovery,
  kWarning,  ///< A GPU or the node itself has a warning. Only this kind is off by default.
};
constexpr auto EnumNamesOf(NotificationKind) {
  return NameList("gpu_failed", "gpu_lost", "node_failed", "node_down", "repair", "recovery",
                  "warning");
}

enum class NotificationFormat : std::uint8_t { kJson, kSlack, kAlertmanager };
constexpr auto EnumNamesOf(NotificationFormat) { return NameList("json", "slack", "alertmanager"); }

}  // namespace gpuward
