#include "agent/repair/repair_starts.h"

#include <algorithm>

#include "agent/repair/remedies.h"
#include "model/event.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using config::Automation;
using enum RepairStep;

// These limit the repairs of a fault that keeps coming back, and that does not count towards a
// repeat offender because it strikes several GPUs at once.
constexpr int kMaxAutomaticInARow = 3;
constexpr auto kQuickSuccession = 24h;

/// `asked` is the remedy that an operator has named, or `kNone`.
Result<Remedy> ChooseRemedy(const Gpu& gpu, Remedy asked, const config::RepairPolicy& policy) {
  if (const HealthReason* fault = FindIrreparableFault(gpu))
    return Fail(ErrorCode::kNotSupported, "no reset or reboot mends this: " + fault->message,
                fault->action);
  const bool can_reboot = !policy.reboot_command.empty();
  const bool can_reset = gpu.index && !HasReason(gpu, kNotInDriverCode);
  if (asked == Remedy::kReset && !can_reset) {
    return Fail(ErrorCode::kGpuUnavailable,
                "the driver does not list the GPU, so it cannot reset it", "reboot the node");
  }
  if (asked == Remedy::kReset) return asked;
  const bool needs_reboot = asked == Remedy::kReboot || !can_reset;
  if (needs_reboot && !can_reboot) {
    return Fail(ErrorCode::kNotSupported, "the repair needs a reboot, but no command is set for it",
                "reboot the node yourself, or set repair.reboot_command in the config file");
  }
  return needs_reboot || (can_reboot && RemedyFor(gpu) == Remedy::kReboot) ? Remedy::kReboot
                                                                           : Remedy::kReset;
}

Remedy AskedRemedy(const PlanStep& step) {
  return ParseEnum<Remedy>(step.instruction.value).value_or(Remedy::kNone);
}

std::string DescribeCourse(Remedy remedy, bool may_reboot, const config::RepairPolicy& policy) {
  const std::string_view fallback = may_reboot ? ", reboot the node if that does not help" : "";
  return fmt::format(
      "drain the node, wait for {}{}, and run the {} tests",
      remedy == Remedy::kReboot ? "all its jobs, reboot it" : "the GPU's jobs, reset the GPU",
      remedy == Remedy::kReboot ? "" : fallback, EnumName(policy.test));
}

bool MayReboot(Remedy asked, const config::RepairPolicy& policy) {
  return asked != Remedy::kReset && !policy.reboot_command.empty();
}

std::string MigProfilesOf(const Gpu& gpu) {
  if (TraitsOf(gpu.vendor).partitioning != Partitioning::kMig) return {};
  std::string profiles;
  for (const Partition& partition : gpu.sample.partitions)
    profiles += (profiles.empty() ? "" : ",") + partition.profile;
  return profiles;
}

/// Replaces the GPU's earlier repair with one that waits for its permit.
RepairState& BeginRepair(RepairStates& states, const Gpu& gpu, std::string id,
                         const RepairContext& context) {
  RepairState* state = FindRepair(states, gpu.identity.uuid);
  if (!state) state = &states.emplace_back();
  const HealthReason* fault = WorstFault(gpu);
  // An earlier repair may have failed after it had deleted the instances.
  const bool keeps_profiles = state->needs_test && gpu.sample.partitions.empty();
  *state = {.repair = {.id = std::move(id),
                       .uuid = gpu.identity.uuid,
                       .index = gpu.index,
                       .cause = fault ? fault->message : "",
                       .started_at = context.node.time,
                       .step_since = context.node.time},
            .pci_address = gpu.identity.pci_address,
            .boot_id = context.boot_id,
            .needs_test = state->needs_test,
            .mig_profiles = keeps_profiles ? state->mig_profiles : MigProfilesOf(gpu)};
  return *state;
}

/// Until its remedy begins, a repair gives way to a command that skips the breaker.
bool IsInTheWay(const RepairState* state, const Command& command) {
  if (state == nullptr || state->repair.HasEnded()) return false;
  return !command.skip_breaker || state->repair.step >= kResetting;
}

Result<> PlanStart(PlanStep& step, const Command& command, const RepairState* earlier,
                   const config::RepairPolicy& policy) {
  ChangeRecord& change = step.change;
  if (IsInTheWay(earlier, command)) {
    change.wanted = EnumName(earlier->repair.remedy);
    change.outcome = Outcome::kUnchanged;
    change.message = fmt::format("repair {} has the GPU already; cancel it to start another",
                                 earlier->repair.id);
    return {};
  }
  const Result<Remedy> remedy = ChooseRemedy(step.gpu, AskedRemedy(step), policy);
  if (!remedy) {
    return Fail(remedy.error().code,
                fmt::format("cannot repair {}: {}", DisplayName(step.gpu), remedy.error().message),
                remedy.error().hint);
  }
  change.wanted = EnumName(*remedy);
  change.message =
      "the repair is to " + DescribeCourse(*remedy, MayReboot(AskedRemedy(step), policy), policy);
  return {};
}

void Cancel(RepairState& state, WallTime now) {
  const RepairStep step = state.repair.step;
  state.needs_test = state.needs_test || step == kResetting;
  Error why{.message = "an operator has cancelled the repair"};
  if (step == kRebooting) why.message += ", but the reboot may still happen";
  if (state.needs_test) {
    why.hint =
        "the GPU stays out of service; repair it again, or return it untested with `gpuward health "
        "clear`";
  }
  EndUnrepaired(state, kCancelled, now, std::move(why));
}

bool CallsForAutomaticRepair(const Gpu& gpu, const RepairState* earlier, Automation automation) {
  if (IsDetached(gpu) || (RemedyFor(gpu) == Remedy::kNone && !FindIrreparableFault(gpu)))
    return false;
  if (earlier == nullptr) return true;
  if (!earlier->repair.HasEnded() || earlier->needs_test) return false;
  return !earlier->fault_remains ||
         (earlier->repair.step == kDryRun && automation == Automation::kOn);
}

int CountAutomaticInARow(const RepairState* earlier, WallTime now) {
  if (earlier == nullptr || now - earlier->repair.step_since > kQuickSuccession) return 0;
  return earlier->repair.step == kRepaired ? earlier->automatic_in_a_row : 0;
}

void StartAutomaticRepair(RepairStates& states, const Gpu& gpu, const std::string& id,
                          const RepairContext& context) {
  const WallTime now = context.node.time;
  const int in_a_row = CountAutomaticInARow(FindRepair(states, gpu.identity.uuid), now);
  Result<Remedy> remedy = ChooseRemedy(gpu, Remedy::kNone, context.policy);
  if (remedy && in_a_row >= kMaxAutomaticInARow) {
    remedy = Fail(fmt::format("the GPU has failed again after {} automatic repairs", in_a_row),
                  "look for the cause in `gpuward events`, and then run `gpuward repair`");
  }
  RepairState& state = BeginRepair(states, gpu, id, context);
  state.repair.automatic = true;
  state.repair.remedy = remedy.value_or(Remedy::kNone);
  state.may_reboot = MayReboot(Remedy::kNone, context.policy);
  state.automatic_in_a_row = in_a_row + 1;
  if (context.policy.automatic == Automation::kOn) {
    if (!remedy) EndUnrepaired(state, kFailed, now, remedy.error());
  } else if (remedy) {
    const std::string course = DescribeCourse(*remedy, state.may_reboot, context.policy);
    EndUnrepaired(state, kDryRun, now,
                  {.message = "automatic repair would " + course,
                   .hint = "run `gpuward repair`, or set repair.automatic to on"});
  } else {
    EndUnrepaired(state, kDryRun, now,
                  {.message = "automatic repair would give up: " + remedy.error().message,
                   .hint = remedy.error().hint});
  }
}

}  // namespace

Result<> PlanRepairCommand(CommandPlan& plan, const Command& command, const RepairStates& states,
                           const config::RepairPolicy& policy) {
  if (command.force) {
    return Fail(ErrorCode::kNotSupported,
                "a repair cannot be forced, because it waits for the jobs",
                "end the jobs first, or set repair.deadline in the config file");
  }
  for (PlanStep& step : plan) {
    const RepairState* state = FindRepair(states, step.change.uuid);
    if (command.Has(Action::kRepair)) {
      TRY(PlanStart(step, command, state, policy));
    } else if (state && !state->repair.HasEnded()) {
      step.change.before = EnumName(state->repair.step);
      step.change.wanted = EnumName(kCancelled);
    } else {
      step.change.outcome = Outcome::kUnchanged;
      step.change.message = "the GPU is not in repair";
    }
  }
  return {};
}

void ApplyRepairCommand(CommandPlan& plan, const Command& command, RepairStates& states,
                        const RepairContext& context) {
  for (PlanStep& step : plan) {
    ChangeRecord& change = step.change;
    if (change.outcome != Outcome::kPlanned) continue;
    // A repair may have started or ended by itself while the command was written to the journal.
    RepairState* earlier = FindRepair(states, change.uuid);
    const bool starts = command.Has(Action::kRepair);
    if (starts ? IsInTheWay(earlier, command) : !earlier || earlier->repair.HasEnded()) {
      change.outcome = Outcome::kUnchanged;
      continue;
    }
    if (starts) {
      const bool is_withdrawn = earlier != nullptr && earlier->repair.IsUnderWay();
      RepairState& state = BeginRepair(states, step.gpu, command.id, context);
      if (is_withdrawn) state.repair.step = kDraining;
      state.repair.remedy = ParseEnum<Remedy>(change.wanted).value_or(Remedy::kReset);
      state.repair.skips_breaker = command.skip_breaker;
      state.may_reboot = MayReboot(AskedRemedy(step), context.policy);
    } else {
      Cancel(*earlier, context.node.time);
      change.after = change.wanted;
      change.message = earlier->repair.action;
    }
    change.outcome = Outcome::kDone;
  }
}

void StartAutomaticRepairs(RepairStates& states, const RepairContext& context) {
  if (context.policy.automatic == Automation::kOff) return;
  std::string id;  // The GPUs that fail in one round share it.
  for (const Gpu& gpu : context.node.gpus) {
    const RepairState* earlier = FindRepair(states, gpu.identity.uuid);
    if (!CallsForAutomaticRepair(gpu, earlier, context.policy.automatic)) continue;
    if (id.empty()) id = context.new_id();
    StartAutomaticRepair(states, gpu, id, context);
  }
}

}  // namespace gpuward::agent
