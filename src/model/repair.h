// The repair of one GPU, as a plain value. Stored records hold the numbers of these enums, so add
// new values only at the end of an enum.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/gpu.h"

namespace gpuward {

/// The code of the finding that keeps a GPU out of service while it is being repaired. The finding
/// is no fault in itself.
inline constexpr std::string_view kInRepairCode = "in_repair";
/// The code of the finding that keeps a GPU out of service after a repair that did not end in a
/// passed test.
inline constexpr std::string_view kNotRepairedCode = "not_repaired";

constexpr bool IsRepairFinding(std::string_view code) {
  return code == kInRepairCode || code == kNotRepairedCode;
}

/// What can mend a fault without a visit to the machine. A later value does more.
enum class Remedy : std::uint8_t { kNone, kReset, kReboot };
constexpr auto EnumNamesOf(Remedy) { return NameList("none", "reset", "reboot"); }

/// The steps in the order in which a repair takes them, and then the ways in which a repair ends.
enum class RepairStep : std::uint8_t {
  kAwaitingPermit,  ///< The fleet's breaker has not let the repair start yet.
  kDraining,        ///< The GPU is withdrawn, and the scheduler has yet to drain the node.
  kAwaitingJobs,
  kResetting,
  kRebooting,
  kTesting,
  kRepaired,
  kFailed,
  kCancelled,
  kDryRun,  ///< Automatic repair would have started, and has done nothing.
};
constexpr auto EnumNamesOf(RepairStep) {
  return NameList("awaiting_permit", "draining", "awaiting_jobs", "resetting", "rebooting",
                  "testing", "repaired", "failed", "cancelled", "dry_run");
}

struct Repair {
  bool HasEnded() const { return step > RepairStep::kTesting; }
  /// Whether the repair has the GPU withdrawn, and needs the node drained.
  bool IsUnderWay() const { return step != RepairStep::kAwaitingPermit && !HasEnded(); }

  std::string id = {};  ///< The ID of the command that started the repair, of one GPU or several.
  std::string uuid = {};
  std::optional<int> index = {};  ///< The GPU's index when it last had one.
  bool automatic = false;
  bool skips_breaker = false;
  std::string cause = {};  ///< The message of the GPU's worst finding at the start, if it had any.
  Remedy remedy = Remedy::kNone;
  RepairStep step = RepairStep::kAwaitingPermit;
  WallTime started_at = {};
  WallTime step_since = {};
  /// What the step is waiting for, or how the repair ended. It names no user.
  std::string message = {};
  std::string action = {};  ///< What the operator should do. It is empty if nothing is needed.

  bool operator==(const Repair&) const = default;
};

/// The breaker's answer to the repairs that one node has not ended.
struct RepairPermit {
  std::vector<std::string> repair_ids = {};  ///< These repairs may go ahead.
  std::string refusal = {};                  ///< Why the others may not.

  bool operator==(const RepairPermit&) const = default;
};

}  // namespace gpuward
