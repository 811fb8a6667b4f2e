// The things that a command can do, and the one table of their traits.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/enum_names.h"

namespace gpuward {

/// Stored records hold these numbers, so add new actions at the end. A command with several actions
/// carries them out in this order.
enum class Action : std::uint8_t {
  kPersistence,
  kPowerLimit,
  kClocks,
  kComputeMode,
  kEcc,
  kMig,
  kClearEcc,
  kMigCreate,
  kMigDelete,
  kMigProfiles,
  kReset,
  kDetach,
  kAttach,
  kHealthClear,
  kHealthAccept,
  kJoin,
  kDeclare,
  kDrain,
  kResume,
  kRevoke,
  kRemove,
  kTokenCreate,
  kTokenRevoke,
  kDiag,
  kDiagCancel,
  kDiagResult,  ///< Only the agent itself records this, when a diagnostic run ends.
  kRestore,     ///< The server's database was restored from a backup.
  kRepair,
  kRepairCancel,
  kRepairStep,  ///< Only the agent itself records this, when a repair takes a step or ends.
  kBreakerReset,
  kNotifyAdd,
  kNotifyRemove,
  // Only the agent itself records these three.
  kWarnIdle,  ///< The owner of a job, a pod or a process was warned that its GPU is idle.
  kEndJob,    ///< A job, a pod or a process was told to end.
  kSignal,    ///< A user has sent a signal from `gpuward top`.
};

/// How an action is checked and carried out. Code asks for a trait, and keeps no list of actions.
struct ActionTraits {
  enum class Executor : std::uint8_t {
    kProbe,   ///< A control probe applies the action through the driver.
    kAgent,   ///< The agent changes its own state.
    kServer,  ///< The fleet server changes its own state. No node ever receives the action.
  };

  enum class Scope : std::uint8_t {
    kNamedGpus,         ///< The command has to name its GPUs.
    kAllGpusByDefault,  ///< A command that names no GPU applies to all of them.
    kNode,              ///< The action applies to the node as a whole.
  };

  std::string_view word = {};  ///< The public spelling.
  Executor executor = Executor::kServer;
  Scope scope = Scope::kNamedGpus;
  /// The unit of the action's value, which is empty unless the value is numeric. An action that has
  /// a unit also accepts the value "default".
  std::string_view unit = {};
  bool is_setting = false;  ///< The GPU keeps the value, so the config file can ask for it too.
  bool takes_value = false;
  bool combines = false;       ///< One command may hold this action together with others.
  bool is_disruptive = false;  ///< The action can break what is running on the GPU.
  /// The action fails while any other program, the agent's own probes included, has the driver
  /// open.
  bool needs_driver_alone = false;
  /// The action is checked against the processes and partitions of the last round, so the agent
  /// reads the GPUs again first.
  bool needs_fresh_round = false;
  /// The action goes ahead even if it cannot be recorded, so that a full disk cannot keep the agent
  /// detached or a node drained.
  bool runs_unrecorded = false;
  /// Without persistence mode, NVIDIA's driver forgets the value once no program has it open. The
  /// agent reads the value before it closes the driver, and restores it afterwards.
  bool restored_after_close = false;
};

/// Returns the action's traits. The compiler rejects an action that has no row here.
constexpr ActionTraits TraitsOf(Action action) {
  using enum Action;
  using enum ActionTraits::Executor;
  using enum ActionTraits::Scope;
  switch (action) {
    case kPersistence:
      return {.word = "persistence",
              .executor = kProbe,
              .is_setting = true,
              .takes_value = true,
              .combines = true};
    case kPowerLimit:
      return {.word = "power_limit",
              .executor = kProbe,
              .unit = "W",
              .is_setting = true,
              .takes_value = true,
              .combines = true,
              .restored_after_close = true};
    case kClocks:
      return {.word = "clocks",
              .executor = kProbe,
              .unit = "MHz",
              .is_setting = true,
              .takes_value = true,
              .combines = true};
    case kComputeMode:
      return {.word = "compute_mode",
              .executor = kProbe,
              .is_setting = true,
              .takes_value = true,
              .combines = true,
              .is_disruptive = true,
              .restored_after_close = true};
    case kEcc:
      return {.word = "ecc",
              .executor = kProbe,
              .is_setting = true,
              .takes_value = true,
              .combines = true,
              .is_disruptive = true};
    case kMig:
      return {.word = "mig",
              .executor = kProbe,
              .is_setting = true,
              .takes_value = true,
              .combines = true,
              .is_disruptive = true,
              .needs_driver_alone = true};
    case kClearEcc:
      return {.word = "clear_ecc", .executor = kProbe, .takes_value = true, .combines = true};
    case kMigCreate:
      return {.word = "mig_create", .executor = kProbe, .takes_value = true};
    case kMigDelete:
      return {.word = "mig_delete",
              .executor = kProbe,
              .is_disruptive = true,
              .needs_fresh_round = true};
    case kMigProfiles:
      return {.word = "mig_profiles", .executor = kProbe, .scope = kAllGpusByDefault};
    case kReset:
      return {.word = "reset",
              .executor = kProbe,
              .is_disruptive = true,
              .needs_driver_alone = true,
              .needs_fresh_round = true};
    case kDetach:
      return {.word = "detach", .executor = kAgent, .scope = kNode};
    case kAttach:
      return {.word = "attach", .executor = kAgent, .scope = kNode, .runs_unrecorded = true};
    case kHealthClear:
      return {.word = "health_clear",
              .executor = kAgent,
              .scope = kAllGpusByDefault,
              .runs_unrecorded = true};
    case kHealthAccept:
      return {.word = "health_accept",
              .executor = kAgent,
              .scope = kAllGpusByDefault,
              .runs_unrecorded = true};
    case kJoin:
      return {.word = "join", .executor = kServer};
    case kDeclare:
      return {.word = "declare", .executor = kServer};
    case kDrain:
      return {.word = "drain", .executor = kServer};
    case kResume:
      return {.word = "resume", .executor = kServer};
    case kRevoke:
      return {.word = "revoke", .executor = kServer};
    case kRemove:
      return {.word = "remove", .executor = kServer};
    case kTokenCreate:
      return {.word = "token_create", .executor = kServer};
    case kTokenRevoke:
      return {.word = "token_revoke", .executor = kServer};
    case kRestore:
      return {.word = "restore", .executor = kServer};
    case kDiag:
      return {.word = "diag",
              .executor = kAgent,
              .scope = kAllGpusByDefault,
              .takes_value = true,
              .needs_fresh_round = true};
    case kDiagCancel:
      return {.word = "diag_cancel",
              .executor = kAgent,
              .scope = kNode,
              .takes_value = true,
              .runs_unrecorded = true};
    case kDiagResult:
      return {.word = "diag_result", .executor = kAgent};
    case kRepair:
      return {.word = "repair", .executor = kAgent, .takes_value = true};
    case kRepairCancel:
      return {.word = "repair_cancel", .executor = kAgent, .runs_unrecorded = true};
    case kRepairStep:
      return {.word = "repair_step", .executor = kAgent};
    case kBreakerReset:
      return {.word = "breaker_reset", .executor = kServer};
    case kNotifyAdd:
      return {.word = "notify_add", .executor = kServer};
    case kNotifyRemove:
      return {.word = "notify_remove", .executor = kServer};
    case kWarnIdle:
      return {.word = "warn_idle", .executor = kAgent};
    case kEndJob:
      return {.word = "end_job", .executor = kAgent};
    case kSignal:
      return {.word = "signal", .executor = kAgent};
  }
  return {};
}

inline constexpr std::size_t kActionCount = [] {
  std::size_t count = 0;
  while (!TraitsOf(static_cast<Action>(count)).word.empty()) ++count;
  return count;
}();

constexpr auto EnumNamesOf(Action) {
  std::array<std::string_view, kActionCount> words;
  for (std::size_t i = 0; i < words.size(); ++i) words[i] = TraitsOf(static_cast<Action>(i)).word;
  return words;
}

constexpr bool NeedsProbe(Action action) {
  return TraitsOf(action).executor == ActionTraits::Executor::kProbe;
}

}  // namespace gpuward
