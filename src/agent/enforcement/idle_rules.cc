#include "agent/enforcement/idle_rules.h"

#include <algorithm>
#include <utility>

#include "agent/jobs/idle_tracker.h"
#include "base/text/strings.h"
#include "model/process_list.h"

namespace gpuward::agent {
namespace {

using Time = IdleRules::Time;

constexpr std::uint32_t kFirstOrdinaryUid = 1000;

/// The period for which the latest readings show that a holder has been idle.
struct IdleSpan {
  Time from{};
  Time to = Time::max();
};

bool Lists(const std::vector<std::string>& list, const std::string& text) {
  return std::ranges::count(list, text) > 0;
}

/// A user whose name could not be looked up may be any of those that the list names.
bool MayBeListed(const std::vector<std::string>& users, const Holder& holder) {
  if (!holder.uid) return !users.empty();
  const std::string uid = std::to_string(*holder.uid);
  if (Lists(users, uid) || Lists(users, holder.user)) return true;
  return (holder.user.empty() || holder.user == uid) &&
         !std::ranges::all_of(users, [](const auto& user) { return !!ParseUnsigned(user); });
}

/// Such a process is a display server, a desktop program, or a service such as NVIDIA's MPS server.
bool IsPartOfSystem(const Holder& holder) {
  if (holder.HasScheduler()) return false;
  const bool in_container = holder.owner && holder.owner->kind == OwnerKind::kContainer;
  if (!holder.uid || (!in_container && *holder.uid < kFirstOrdinaryUid)) return true;
  return std::ranges::any_of(holder.processes, [](const Process& process) {
    return process.contexts == Process::Bit(ContextKind::kGraphics) ||
           process.name.starts_with("nvidia-cuda-mps");
  });
}

/// On a device that was assigned to the holder, any process may be the holder's own, unless another
/// job or pod is known to have it.
bool MayBelongTo(const Holder& holder, const HeldDevice& device, const Process& process,
                 const std::vector<Holder>& holders) {
  if (!device.partition_uuid.empty() && process.partition_uuid != device.partition_uuid)
    return false;
  if (holder.Has(process)) return true;
  return device.is_claimed && std::ranges::none_of(holders, [&](const Holder& other) {
           return other.HasScheduler() && other.Has(process);
         });
}

bool ReadsIdle(const Gpu& gpu, const std::string& partition_uuid) {
  if (partition_uuid.empty()) return IsKnownIdle({&gpu});
  const auto partition = std::ranges::find(gpu.sample.partitions, partition_uuid, &Partition::uuid);
  return partition != gpu.sample.partitions.end() && IsKnownIdle({&gpu, &*partition});
}

/// A holder that no scheduler has assigned devices to may be working on any GPU whose processes are
/// not known. Nobody can work on a GPU that is lost.
bool MayWorkUnseen(const Holder& holder, const Node& node) {
  return std::ranges::none_of(holder.devices, &HeldDevice::is_claimed) &&
         std::ranges::any_of(node.gpus, [&](const Gpu& gpu) {
           return gpu.health != Health::kLost && MayHaveUnlistedProcesses(node, gpu);
         });
}

/// Returns nothing unless the readings show that the holder is idle on every one of its devices.
std::optional<IdleSpan> IdleSpanOf(const Holder& holder, const Node& node,
                                   const std::vector<Holder>& holders) {
  if (MayWorkUnseen(holder, node)) return std::nullopt;
  IdleSpan span;
  for (const HeldDevice& device : holder.devices) {
    const Gpu* gpu = FindGpu(node.gpus, device.gpu_uuid);
    if (!gpu || !IsUp(*gpu)) return std::nullopt;
    bool has_own_process = false;
    for (const Process& process : gpu->sample.processes) {
      if (!MayBelongTo(holder, device, process, holders)) continue;
      if (!process.idle_since) return std::nullopt;
      has_own_process = has_own_process || holder.Has(process);
      span.from = std::max(span.from, *process.idle_since);
    }
    if (!has_own_process && !ReadsIdle(*gpu, device.partition_uuid)) return std::nullopt;
    span.to = std::min(span.to, gpu->sample.read_at);
  }
  return span;
}

}  // namespace

bool IsExempt(const config::IdlePolicy& policy, const Holder& holder, const HolderFacts& facts) {
  if (holder.IsPod()) {
    return facts.is_system || Lists(policy.exempt_namespaces, holder.owner->pod_namespace) ||
           std::ranges::any_of(facts.annotations, [&](const auto& annotation) {
             const auto& [key, value] = annotation;
             return Lists(policy.exempt_annotations, key) ||
                    Lists(policy.exempt_annotations, key + "=" + value);
           });
  }
  return IsPartOfSystem(holder) || MayBeListed(policy.exempt_users, holder) ||
         Lists(policy.exempt_accounts, facts.account);
}

std::vector<IdleAction> IdleRules::Advance(const Node& node, const std::vector<Holder>& holders,
                                           const config::IdlePolicy& policy) {
  auto earlier = std::exchange(periods_, {});
  // A warning counts only under the rules that it stated, and a dry run's warning reached nobody.
  const std::tuple rules(policy.enforce, policy.warn_after, policy.end_after);
  const bool follows_gap = node.taken_at - std::exchange(now_, node.taken_at) > node.max_age;
  if (std::exchange(rules_, rules) != rules || follows_gap) earlier.clear();

  std::vector<IdleAction> due;
  if (policy.enforce == config::Automation::kOff) return due;
  for (const Holder& holder : holders) {
    const std::optional<IdleSpan> span =
        IsExempt(policy, holder, {}) ? std::nullopt : IdleSpanOf(holder, node, holders);
    if (!span) continue;
    const auto known = earlier.find(holder.name);
    const bool continues = known != earlier.end() && span->from <= known->second.since;
    IdlePeriod& period = periods_[holder.name] =
        continues ? std::move(known->second) : IdlePeriod{++period_count_, now_};

    const Time idle_for = span->to - period.since;
    if (now_ < period.next_action_at || idle_for < policy.warn_after) continue;
    if (period.warned_at &&
        (!policy.end_after || span->to - *period.warned_at < *policy.end_after - policy.warn_after))
      continue;
    period.next_action_at = Time::max();
    due.push_back({period.warned_at ? IdleAction::Kind::kEnd : IdleAction::Kind::kWarn, holder,
                   idle_for, period.number});
  }
  return due;
}

bool IdleRules::IsStillDue(const IdleAction& action) const {
  const auto found = periods_.find(action.holder.name);
  return found != periods_.end() && found->second.number == action.period;
}

IdleRules::IdlePeriod* IdleRules::PeriodOf(const IdleAction& action) {
  return IsStillDue(action) ? &periods_.at(action.holder.name) : nullptr;
}

void IdleRules::OnWarned(const IdleAction& action, const std::string& id) {
  IdlePeriod* period = PeriodOf(action);
  if (!period) return;
  period->warned_at = period->next_action_at = now_;
  period->warned_id = id;
}

void IdleRules::RetryLater(const IdleAction& action, Time delay) {
  if (IdlePeriod* period = PeriodOf(action)) period->next_action_at = now_ + delay;
}

bool IdleRules::ConfirmWarned(const IdleAction& action, const std::string& id) {
  const IdlePeriod* period = PeriodOf(action);
  if (!period) return false;
  if (period->warned_id == id) return true;
  periods_.erase(action.holder.name);
  return false;
}

bool IdleRules::IsNewFailure(const IdleAction& action, const std::string& message) {
  IdlePeriod* period = PeriodOf(action);
  return period == nullptr || std::exchange(period->last_failure, message) != message;
}

}  // namespace gpuward::agent
