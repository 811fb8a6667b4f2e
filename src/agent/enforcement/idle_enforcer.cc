#include "agent/enforcement/idle_enforcer.h"

#include <algorithm>

#include "api/response.h"
#include "base/text/strings.h"
#include "base/text/unicode.h"
#include "base/time/clock.h"
#include "host/process_signals.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using config::Automation;

constexpr const char* kWho = "idle";
constexpr auto kRetryAfter = 1min;
// An annotation can be removed, and a suspended job can be resumed.
constexpr auto kRecheckExemptionAfter = 10min;

std::string InWords(std::chrono::nanoseconds time) {
  if (time < 2min) return fmt::format("{} s", time / 1s);
  if (time < 2h) return fmt::format("{} min", time / 1min);
  return fmt::format("{} h {} min", time / 1h, time % 1h / 1min);
}

std::string DescribeIdleness(const IdleAction& action, const Node& node) {
  return fmt::format("{} has left its {} on {} idle for {}", action.holder.name,
                     action.holder.devices.size() == 1 ? "GPU" : "GPUs", node.name,
                     InWords(action.idle_for));
}

std::string WarningJson(const Node& node, const IdleAction& action, const HolderFacts& facts,
                        std::optional<std::chrono::nanoseconds> ends_in,
                        const std::string& message) {
  const Holder& holder = action.holder;
  const Owner owner = holder.owner.value_or(Owner{});
  return api::JsonObject([&](JsonWriter& json) {
    json.Field("node", node.name);
    json.Field("simulated", !node.simulation.empty());
    json.Field("holder", holder.name);
    json.Field("kind", holder.owner ? EnumName(owner.kind) : "process");
    json.Key("id").TextOrNull(holder.IsPod() ? owner.pod_name : owner.id);
    json.Key("namespace").TextOrNull(owner.pod_namespace);
    json.Key("user").TextOrNull(holder.user);
    json.Key("account").TextOrNull(facts.account);
    json.Key("gpus").Array(holder.devices, [&](const HeldDevice& device) {
      json.Value(device.partition_uuid.empty() ? device.gpu_uuid : device.partition_uuid);
    });
    json.Field("idle_seconds", Seconds(action.idle_for));
    json.Field("ends_in_seconds", ends_in.transform(Seconds));
    json.Field("message", message);
  });
}

/// Collects how the attempts to pass on one warning have gone.
struct Deliveries {
  /// An empty `place` stands for a way that does not exist for this holder.
  void Add(const Result<std::string>& place) {
    if (!place) failures.push_back(MessageWithHint(place.error()));
    if (place && !place->empty()) places.push_back(*place);
  }

  std::string Describe() const {
    if (places.empty()) return "the owner has no terminal, and idle.on_warning is not set";
    return fmt::format("warned through {}{}{}", Join(places, " and "), failures.empty() ? "" : "; ",
                       Join(failures, "; "));
  }

  std::vector<std::string> places;
  std::vector<std::string> failures;
};

}  // namespace

void IdleEnforcer::OnPublished(std::shared_ptr<const Node> node, std::span<const Job> running) {
  node_ = std::move(node);
  const std::vector<Holder> holders =
      policy_.enforce == Automation::kOff ? std::vector<Holder>() : FindHolders(*node_, running);
  for (IdleAction& action : rules_.Advance(*node_, holders, policy_)) CarryOut(std::move(action));
}

net::Coroutine IdleEnforcer::CarryOut(IdleAction action) {
  const Result<HolderFacts> facts = co_await schedulers_.LookUp(action.holder);
  if (!rules_.IsStillDue(action)) co_return;
  if (!facts && facts.error().code != ErrorCode::kUnknownJob) {
    OnFailure(action, "cannot tell whether it is exempt: " + MessageWithHint(facts.error()));
  } else if (!facts || !facts->is_running || IsExempt(policy_, action.holder, *facts)) {
    rules_.RetryLater(action, kRecheckExemptionAfter);
  } else if (action.kind == IdleAction::Kind::kWarn) {
    Warn(std::move(action), *facts);
  } else if (!facts->may_span_nodes && rules_.ConfirmWarned(action, facts->id)) {
    End(action, *facts);
  }
}

net::Coroutine IdleEnforcer::Warn(IdleAction action, HolderFacts facts) {
  std::optional<std::chrono::nanoseconds> ends_in;
  if (policy_.end_after && !facts.may_span_nodes) ends_in = *policy_.end_after - policy_.warn_after;
  Justification why{"GPUIdle", DescribeIdleness(action, *node_)};
  if (ends_in)
    why.message += ", and will be ended if it stays idle for another " + InWords(*ends_in);

  HolderAuditEntry entry{Action::kWarnIdle, kWho, Outcome::kPlanned, why.message};
  if (policy_.enforce == Automation::kOn) {
    Deliveries deliveries;
    deliveries.Add(co_await schedulers_.Warn(action.holder, facts, why));
    if (!action.holder.IsPod() && co_await WriteToTerminals(action.holder, why.message))
      deliveries.places.emplace_back("its terminal");
    if (!policy_.on_warning.empty()) {
      const Result<std::string> ran = co_await programs_.Run(
          policy_.on_warning, WarningJson(*node_, action, facts, ends_in, why.message));
      deliveries.Add(ran ? Result<std::string>("idle.on_warning") : ran);
    }
    if (deliveries.places.empty() && !deliveries.failures.empty()) {
      OnFailure(action, "cannot warn the owner: " + Join(deliveries.failures, "; "));
      co_return;
    }
    entry.outcome = Outcome::kDone;
    entry.message += "; " + deliveries.Describe();
  }
  // Nobody is ended unless the audit log has the warning.
  AuditHolder(record_, action.holder, entry, [this, action, id = facts.id](bool stored) {
    stored ? rules_.OnWarned(action, id) : rules_.RetryLater(action, kRecheckExemptionAfter);
  });
}

void IdleEnforcer::End(const IdleAction& action, const HolderFacts& facts) {
  const Justification why{"GPUIdleEvicted", DescribeIdleness(action, *node_)};
  if (policy_.enforce != Automation::kOn) {
    AuditHolder(record_, action.holder, {Action::kEndJob, kWho, Outcome::kPlanned, why.message});
    return;
  }
  Holder holder = action.holder;
  if (holder.IsPod()) holder.owner->id = facts.id;
  terminator_.End(*node_, holder, kWho, why);
  rules_.RetryLater(action, kRetryAfter);
}

net::AwaitCallback<bool> IdleEnforcer::WriteToTerminals(const Holder& holder,
                                                        const std::string& text) {
  return terminal_writes_.Run([processes = holder.processes,
                               line = fmt::format("\r\ngpuward: {}\r\n", Printable(text))] {
    return std::ranges::any_of(processes, [&](const Process& process) {
      return process.uid && WriteToTerminalOf(process.pid, process.started_at, *process.uid, line);
    });
  });
}

void IdleEnforcer::OnFailure(const IdleAction& action, const std::string& cause) {
  rules_.RetryLater(action, kRetryAfter);
  if (!rules_.IsNewFailure(action, cause)) return;
  AuditHolder(record_, action.holder,
              {action.kind == IdleAction::Kind::kWarn ? Action::kWarnIdle : Action::kEndJob, kWho,
               Outcome::kFailed, fmt::format("{}; {}", DescribeIdleness(action, *node_), cause)});
}

}  // namespace gpuward::agent
