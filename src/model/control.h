// A request to change GPUs, and the record of what became of it. Stored records hold the numbers of
// these enums: append only.
#pragma once

#include <expected>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu.h"

namespace gpuward {

/// A command's orders are carried out in this order.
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
  // The fleet server's own, which only its audit log has.
  kJoin,
  kDeclare,
  kDrain,
  kResume,
  kRevoke,
  kRemove,
  kTokenCreate,
  kTokenRevoke,
};
constexpr auto WordsOf(Action) {
  return Words("persistence", "power_limit", "clocks", "compute_mode", "ecc", "mig", "clear_ecc",
               "mig_create", "mig_delete", "mig_profiles", "reset", "detach", "attach",
               "health_clear", "health_accept", "join", "declare", "drain", "resume", "revoke",
               "remove", "token_create", "token_revoke");
}

constexpr bool IsSetting(Action action) { return action <= Action::kMig; }
constexpr bool TakesValue(Action action) { return action <= Action::kMigCreate; }
constexpr bool NeedsProbe(Action action) { return action <= Action::kReset; }
constexpr bool IsForNodes(Action action) { return action <= Action::kHealthAccept; }

/// Whether it can break what runs on the GPU. A new MIG instance takes only what is free.
constexpr bool IsDisruptive(Action action) {
  using enum Action;
  return action == kComputeMode || action == kEcc || action == kMig || action == kMigDelete ||
         action == kReset;
}

/// The value of a power limit or of the clocks that gives them back to the driver.
inline constexpr std::string_view kUsual = "default";

struct Order {
  Action action = Action::kPersistence;
  std::string value = {};
  // Once it has been checked: the watts, or the two ends in megahertz. Otherwise 0.
  double low = 0;
  double high = 0;

  bool operator==(const Order&) const = default;
};

struct Command {
  bool Has(Action action) const;

  std::string id = {};
  WallTime time = {};
  std::string who = {};   ///< "user:ada", "token:ops", "config" or "job:42".
  std::string from = {};  ///< The caller's address, if it came through the server.
  std::string gpus = {};  ///< Selectors.
  std::vector<Order> orders = {};
  bool force = false;
  bool dry_run = false;
  std::chrono::nanoseconds
      timeout{};         ///< 0 until the agent or the server has put in the usual one.
  std::string job = {};  ///< A batch job that is starting, and so is not in the way.

  bool operator==(const Command&) const = default;
};

/// From `kNotPermitted` to `kTimedOut`, in the order in which they are checked.
enum class Denial : std::uint8_t {
  kNone,
  kNotPermitted,
  kUnknownNode,
  kNodeDown,
  kNodeStateUnknown,
  kGpusNotReported,
  kUnknownGpu,
  kNoAction,
  kOutOfRange,
  kNotSupported,
  kInUse,
  kUnreachable,
  kTimedOut,
  kGpuUnavailable,
  kNotRecorded,
  kBusy,
  kExpired,
  kFailed,
  kInterrupted,
  kIdTaken,
};
constexpr auto WordsOf(Denial) {
  return Words("", "not_permitted", "unknown_node", "node_down", "node_state_unknown",
               "gpus_not_reported", "unknown_gpu", "no_action", "out_of_range", "not_supported",
               "gpu_in_use", "node_unreachable", "timed_out", "gpu_unavailable", "not_recorded",
               "busy", "expired", "failed", "interrupted", "id_taken");
}

struct Objection {
  explicit operator bool() const { return code != Denial::kNone; }

  Denial code = Denial::kNone;
  std::string message = {};
  std::string cure = {};

  bool operator==(const Objection&) const = default;
};

template <typename T = void>
using Checked = std::expected<T, Objection>;

inline std::unexpected<Objection> Deny(Denial code, std::string message, std::string cure = {}) {
  return std::unexpected(Objection{code, std::move(message), std::move(cure)});
}

enum class Fate : std::uint8_t {
  kUnknown,  ///< It may have acted, or may yet.
  kDone,
  kUnchanged,
  kPending,  ///< It takes effect at the next reset.
  kPlanned,
  kRefused,
  kExpired,
  kFailed,
  kPartial,
};
constexpr auto WordsOf(Fate) {
  return Words("unknown", "done", "unchanged", "pending", "planned", "refused", "expired", "failed",
               "partial");
}

struct MigProfile {
  std::string name;
  int slices = 0;
  double memory_bytes = 0;
  int multiprocessors = 0;
  int most = 0;
  int free = 0;

  bool operator==(const MigProfile&) const = default;
};

/// One order on one GPU. A value is empty where it is not known.
struct Change {
  std::optional<int> index = {};
  std::string uuid = {};  ///< Empty for what is done to the whole node.
  Action action = Action::kPersistence;
  std::string before = {};
  std::string wanted = {};
  std::string after = {};
  Fate fate = Fate::kPlanned;
  std::string message = {};
  std::vector<MigProfile> profiles = {};

  bool operator==(const Change&) const = default;
};

struct Receipt {
  /// Nothing was done, for this reason.
  void Refuse(Objection why);
  /// Sets the fate and the objection from those of the changes.
  void Conclude();
  /// Whether it is from a node that could not use its journal, and may know more later.
  bool IsProvisional() const;

  std::string node = {};
  Command command = {};
  Fate fate = Fate::kUnknown;
  Objection objection = {};
  std::vector<Change> changes = {};
  bool simulated = false;

  bool operator==(const Receipt&) const = default;
};

/// For a command whose ID has been seen: the earlier receipt, or a refusal if it is another
/// command.
Receipt AnswerToRepeat(const Receipt& earlier, const Command& command);

/// What a driver says of one thing that can be changed.
struct Knob {
  Objection obstacle = {};
  std::string value = {};    ///< Empty if the driver does not show it.
  std::string pending = {};  ///< What a reset will make it, if that is something else.
  std::string usual = {};    ///< What `kUsual` stands for.
  double least = 0;
  double most = 0;  ///< 0 if no range is known.
  std::vector<MigProfile> profiles = {};
  std::optional<int> processes = {};  ///< On the GPU at this moment, if that is cheap to tell.
  std::vector<std::string> companions =
      {};  ///< The PCI addresses of others that it is done to too.
};

// Values in the one spelling in which they are compared.
std::string WattsValue(double watts);
std::string ClocksValue(double low_megahertz, double high_megahertz);
constexpr std::string_view SwitchValue(bool on) { return on ? "on" : "off"; }
std::string EccCountsValue(double corrected, double uncorrected);

/// "power_limit=300W ecc=on".
std::string Summarise(const std::vector<Order>& orders);

/// "GPU 2", its UUID, or "the node".
std::string Designation(const Change& change);

}  // namespace gpuward
