// A command is a request to change GPUs, and a receipt is the record of what the command did. All
// of these types are plain values.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "control/action.h"
#include "model/gpu.h"

namespace gpuward {

/// The value that returns a power limit or the clocks to the driver's default.
inline constexpr std::string_view kDefaultValue = "default";

/// One action with its value, such as power_limit=300W.
struct Instruction {
  Action action = Action::kPersistence;
  std::string value = {};
  // Parsing sets these to the two ends of a clock range in megahertz, or sets both to a power limit
  // in watts. They are 0 for any other value.
  double low = 0;
  double high = 0;

  bool operator==(const Instruction&) const = default;
};

/// A request to carry out some instructions on some GPUs of one node.
struct Command {
  bool Has(Action action) const;
  /// Whether any of the command's actions has this trait.
  bool HasTrait(bool ActionTraits::* trait) const;
  /// Whether the command applies to the node as a whole, and so names no GPU.
  bool IsForWholeNode() const;

  std::string id = {};  ///< A node carries out each ID at most once, so a caller may send it again.
  WallTime time = {};
  std::string who = {};   ///< The sender, such as "user:ada", "token:ops", "config" or "job:42".
  std::string from = {};  ///< The sender's address, if the command came through the server.
  std::string gpus = {};  ///< The selectors that name the GPUs, separated by commas.
  std::vector<Instruction> instructions = {};
  bool force = false;  ///< Disruptive actions go ahead even on a GPU that is in use.
  bool dry_run = false;
  /// This is 0 until the agent or the server fills in the default.
  std::chrono::nanoseconds timeout{};
  /// The batch job on whose behalf the command is sent. That job's own claim does not block it.
  std::string job = {};

  // These three go with `Action::kDiag`, whose value is the level.
  std::string diag_tests =
      {};  ///< The tests to run, as `--only` names them. Empty means the level's.
  std::chrono::nanoseconds diag_duration{};  ///< This is 0 for the level's own duration.
  /// If this is not 0, the run stops once nobody has asked about it for this long.
  std::chrono::nanoseconds diag_lease{};

  /// Goes with `Action::kRepair`. The repair does not wait for the fleet's breaker.
  bool skip_breaker = false;

  bool operator==(const Command&) const = default;
};

/// How a command or one of its changes ended. Stored records hold these numbers, so add new
/// outcomes at the end.
enum class Outcome : std::uint8_t {
  kUnknown,  ///< The change may have been made, or may still be made.
  kDone,
  kUnchanged,  ///< The GPU already had the wanted value.
  kPending,    ///< The change takes effect at the GPU's next reset.
  kPlanned,    ///< The change has not been attempted, as in a dry run.
  kRefused,
  kExpired,  ///< The command's timeout passed before it could start.
  kFailed,
  kPartial,  ///< Some of the command's changes were made, and others failed.
};
constexpr auto EnumNamesOf(Outcome) {
  return NameList("unknown", "done", "unchanged", "pending", "planned", "refused", "expired",
                  "failed", "partial");
}

/// A size of MIG instance that a GPU offers, such as 1g.10gb.
struct MigProfile {
  std::string name;
  int slices = 0;
  double memory_bytes = 0;
  int multiprocessors = 0;
  int max_instances = 0;  ///< The number of such instances that fit on an empty GPU.
  int free = 0;           ///< The number of such instances that can still be created.

  bool operator==(const MigProfile&) const = default;
};

/// What one instruction did, or would do, to one GPU. A value that is not known is empty.
struct ChangeRecord {
  std::optional<int> index = {};  ///< The GPU's index.
  std::string uuid = {};          ///< This is empty if the action applies to the whole node.
  Action action = Action::kPersistence;
  std::string before = {};
  std::string wanted = {};
  std::string after = {};
  Outcome outcome = Outcome::kPlanned;
  std::string message = {};
  std::vector<MigProfile> profiles = {};  ///< The answer to `Action::kMigProfiles`.

  bool operator==(const ChangeRecord&) const = default;
};

/// The answer to a command, which is also its entry in the audit log.
struct Receipt {
  /// Records that nothing was changed, and why.
  void Reject(Error why);
  /// Sets `outcome` and `error` from the outcomes of the changes.
  void DeriveOutcome();
  /// Whether the node could not read its stored receipts when it answered, and so may know more
  /// later.
  bool IsProvisional() const;

  std::string node = {};
  Command command = {};
  Outcome outcome = Outcome::kUnknown;
  std::optional<Error> error = {};
  std::vector<ChangeRecord> changes = {};
  bool simulated = false;

  bool operator==(const Receipt&) const = default;
};

/// Answers a command whose ID has been used before. Returns the earlier receipt if both commands
/// ask for the same thing, and a refusal otherwise.
Receipt AnswerToRepeat(const Receipt& earlier, const Command& command);

/// What a driver reports about the thing that one action would change on one GPU.
struct SettingState {
  std::optional<Error> unavailable = {};  ///< Why the action cannot be applied to this GPU.
  std::string value = {};    ///< The current value. It is empty if the driver does not report one.
  std::string pending = {};  ///< The value after the next reset, if that differs from `value`.
  std::string default_value = {};  ///< The value that `kDefaultValue` stands for.
  // The range of a numeric value, in the action's unit. Both are 0 if the range is not known.
  double min = 0;
  double max = 0;
  std::vector<MigProfile> profiles = {};
  /// The number of processes on the GPU at this moment, if the driver can count them cheaply.
  std::optional<int> processes = {};
  /// The PCI addresses of the other GPUs that the action would also affect.
  std::vector<std::string> linked_gpus = {};
};

// Values are compared as text, so each has one spelling, which these functions produce.
std::string WattsValue(double watts);
std::string ClocksValue(double low_megahertz, double high_megahertz);
constexpr std::string_view SwitchValue(bool on) { return on ? "on" : "off"; }
std::string EccCountsValue(double corrected, double uncorrected);

/// Returns text such as "power_limit=300W ecc=on".
std::string FormatInstructions(const std::vector<Instruction>& instructions);

/// Returns "GPU 2", the UUID of a GPU that has no index, or "the node".
std::string DisplayName(const ChangeRecord& change);

}  // namespace gpuward
