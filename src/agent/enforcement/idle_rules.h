// Decides when the holder of an idle GPU is to be warned, and when it is to be ended. It does no
// I/O, reads no clock, and is used by one thread. All times count from boot.
#pragma once

#include <chrono>
#include <map>
#include <tuple>

#include "agent/enforcement/holder.h"
#include "config/config.h"

namespace gpuward::agent {

/// Whether the rules leave the holder alone. With default `facts`, it tells whether that is already
/// certain without asking the scheduler.
bool IsExempt(const config::IdlePolicy& policy, const Holder& holder, const HolderFacts& facts);

/// A warning or an ending that has become due.
struct IdleAction {
  enum class Kind { kWarn, kEnd };

  Kind kind;
  Holder holder;
  std::chrono::nanoseconds idle_for;
  std::uint64_t period;  ///< Identifies the unbroken period of idleness that the action is about.
};

class IdleRules {
 public:
  using Time = std::chrono::nanoseconds;

  /// Call it for each `Node`. After it has returned an action, it returns no other for the same
  /// period until `OnWarned` or `RetryLater` is called.
  std::vector<IdleAction> Advance(const Node& node, const std::vector<Holder>& holders,
                                  const config::IdlePolicy& policy);

  /// Whether the holder has stayed idle since the action became due, under the same rules.
  bool IsStillDue(const IdleAction& action) const;

  /// Starts the time that the owner has to react. `id` is `HolderFacts::id`.
  void OnWarned(const IdleAction& action, const std::string& id);
  void RetryLater(const IdleAction& action, Time delay);

  /// Whether the warning went to the holder with this ID, and not to an earlier pod with its name.
  /// If not, the holder's idle time starts again.
  bool ConfirmWarned(const IdleAction& action, const std::string& id);

  /// Returns whether this failure differs from the period's last, and so is worth an audit entry.
  bool IsNewFailure(const IdleAction& action, const std::string& message);

 private:
  struct IdlePeriod {
    std::uint64_t number = 0;
    Time since{};
    Time next_action_at{};
    std::optional<Time> warned_at = {};
    std::string warned_id = {};
    std::string last_failure = {};
  };

  IdlePeriod* PeriodOf(const IdleAction& action);

  std::map<std::string, IdlePeriod> periods_;  // The key is the holder's name.
  std::uint64_t period_count_ = 0;
  std::tuple<config::Automation, Time, std::optional<Time>> rules_;
  Time now_{};
};

}  // namespace gpuward::agent
