#include "agent/repair/repair_steps.h"

#include <algorithm>

#include "agent/repair/remedies.h"
#include "agent/repair/repair_waits.h"
#include "control/plan.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using enum RepairStep;

constexpr auto kKeepEndedFor = std::chrono::days(7);
constexpr auto kRetryDelay = 5s;
constexpr auto kResetTimeout = 10min;
constexpr auto kTestStartTimeout = 1min;
// How long a GPU may take to give readings and to join its fabric after the remedy.
constexpr auto kGpuRestartTimeout = 10min;
// A test that another command or a restart has interrupted is started again.
constexpr int kMaxTestStarts = 5;

constexpr std::string_view kHaveItChecked =
    "the GPU stays out of service; have it checked, and run `gpuward repair` again";

void FailRepair(RepairState& state, WallTime now, std::string message,
                std::string_view action = kHaveItChecked) {
  EndUnrepaired(state, kFailed, now, {.message = std::move(message), .hint = std::string(action)});
}

void BeginTesting(RepairState& state, std::string message, const RepairContext& context) {
  EnterStep(state, kTesting, context.node.time, std::move(message));
  state.boot_id = context.boot_id;
  state.needs_test = true;
  state.tests_started = 0;
}

/// Goes on from a reset to a reboot if the repair may, and fails otherwise.
void OnRemedyFailed(RepairState& state, std::string why, std::string_view action,
                    const RepairContext& context) {
  if (state.repair.remedy == Remedy::kReset && state.may_reboot &&
      !context.policy.reboot_command.empty()) {
    state.repair.remedy = Remedy::kReboot;
    EnterStep(state, kAwaitingJobs, context.node.time, why + ", so the node is to be rebooted");
  } else {
    FailRepair(state, context.node.time, std::move(why), action);
  }
}

std::string_view AdviceAfterRemedy(const RepairState& state) {
  return state.repair.remedy == Remedy::kReset
             ? "the GPU stays out of service; reboot the node, and run `gpuward repair` again"
             : kHaveItChecked;
}

/// A fault often shows in stages, and a later stage may need more than a reset.
void EscalateToReboot(RepairState& state, const Gpu* gpu) {
  if (gpu != nullptr && state.may_reboot && (RemedyFor(*gpu) == Remedy::kReboot || !gpu->index))
    state.repair.remedy = Remedy::kReboot;
}

/// A reset or a reboot deletes MIG instances, and a GPU in MIG mode cannot work without one.
bool LacksItsInstances(const RepairState& state, const Gpu& gpu) {
  return !state.mig_profiles.empty() && gpu.sample.partitions.empty() &&
         gpu.sample.readings.IsSet(Metric::kPartitioningEnabled);
}

/// Ends a repair whose remedy is no longer needed, possible or allowed, and returns whether the
/// repair has ended.
bool EndIfRemedyIsRuledOut(RepairState& state, const Gpu* gpu, const RepairContext& context) {
  const WallTime now = context.node.time;
  const Repair& repair = state.repair;
  if (!gpu) {
    EndUnrepaired(state, kCancelled, now, {.message = "the node no longer has the GPU"});
  } else if (const HealthReason* fault = FindIrreparableFault(*gpu)) {
    FailRepair(state, now, "no reset or reboot mends this: " + fault->message, fault->action);
  } else if (repair.automatic && context.policy.automatic != config::Automation::kOn) {
    EndUnrepaired(state, kCancelled, now, {.message = "automatic repair has been turned off"});
    state.fault_remains = false;  // The repair starts afresh once the setting is turned on again.
  } else if (repair.automatic && repair.step == kAwaitingPermit && IsUp(*gpu) &&
             !WorstFault(*gpu)) {
    EndUnrepaired(state, kCancelled, now,
                  {.message = "the fault has gone before the repair began"});
  } else if (repair.automatic && repair.remedy == Remedy::kReboot &&
             IsDrainedByAPerson(context.node.drain)) {
    // Waiting would take up one of the fleet's few places for as long as the drain lasts.
    EndUnrepaired(
        state, kCancelled, now,
        {.message = "somebody has drained the node and may be working on it, so it is not rebooted",
         .hint = "run `gpuward repair` when the node may be rebooted"});
  } else if (repair.remedy == Remedy::kReboot && context.policy.reboot_command.empty()) {
    FailRepair(state, now, "the repair needs a reboot, but repair.reboot_command is no longer set",
               "reboot the node yourself, and run `gpuward repair` again");
  }
  return repair.HasEnded();
}

void AdvanceToRemedy(RepairState& state, const Gpu& gpu, const RepairStates& all,
                     const RepairContext& context) {
  Repair& repair = state.repair;
  const WallTime now = context.node.time;
  if (repair.step == kAwaitingPermit) {
    repair.message = WaitForPermit(repair, context);
    if (repair.message.empty()) EnterStep(state, kDraining, now, "");
  } else if (repair.step == kDraining) {
    repair.message = WaitForDrain(context.node.drain);
    if (repair.message.empty()) EnterStep(state, kAwaitingJobs, now, "");
  } else if (std::string wait = WaitForRemedy(state, gpu, all, context); !wait.empty()) {
    repair.message = std::move(wait);
  } else if (repair.remedy == Remedy::kReboot) {
    EnterStep(state, kRebooting, now, "the reboot command has been started");
    state.needs_test = true;
  } else if (now >= state.retry_at) {
    EnterStep(state, kResetting, now, "");
    state.command_id = context.new_id();
  }
}

void AdvanceToTest(RepairState& state, const Gpu* gpu, const RepairStates& all,
                   const RepairContext& context) {
  Repair& repair = state.repair;
  const WallTime now = context.node.time;
  if (std::string wait = WaitForGpuToRestart(gpu, context); !wait.empty()) {
    // The agent's own detach says nothing about the GPU.
    if (now - repair.step_since > kGpuRestartTimeout && (gpu == nullptr || !IsDetached(*gpu))) {
      OnRemedyFailed(state, fmt::format("after the {}, {}", EnumName(repair.remedy), wait),
                     AdviceAfterRemedy(state), context);
    } else {
      repair.message = std::move(wait);
    }
  } else if (const HealthReason* irreparable = FindIrreparableFault(*gpu)) {
    FailRepair(state, now, "no reset or reboot mends this: " + irreparable->message,
               irreparable->action);
  } else if (const HealthReason* fault = WorstFaultBesidesTests(*gpu)) {
    OnRemedyFailed(
        state,
        fmt::format("the fault has outlasted the {}: {}", EnumName(repair.remedy), fault->message),
        AdviceAfterRemedy(state), context);
  } else if (fault = WorstFault(*gpu); fault && fault->since >= repair.step_since) {
    FailRepair(state, now, "the GPU has failed its test: " + fault->message);
  } else if (state.tests_started >= kMaxTestStarts) {
    FailRepair(state, now, fmt::format("the test was interrupted {} times", state.tests_started));
  } else if (wait = WaitForTest(*gpu, all, context); !wait.empty()) {
    repair.message = std::move(wait);
  } else if (now >= state.retry_at) {
    state.command_id = context.new_id();
    ++state.tests_started;
    repair.message = LacksItsInstances(state, *gpu)
                         ? "the MIG instances are being created again"
                         : fmt::format("diagnostic run {} is testing the GPU", state.command_id);
  }
}

void Advance(RepairState& state, const RepairStates& all, const RepairContext& context) {
  Repair& repair = state.repair;
  const Gpu* gpu = FindGpu(context.node.gpus, repair.uuid);
  if (repair.HasEnded()) {
    if (gpu && IsUp(*gpu) && !WorstFault(*gpu)) state.fault_remains = false;
    return;
  }
  if (gpu && gpu->index) repair.index = gpu->index;
  if (repair.step == kAwaitingPermit) state.boot_id = context.boot_id;
  // Any reboot does all that a remedy would do, whoever has caused it.
  if (state.boot_id != context.boot_id) {
    const int tests_started = repair.step == kTesting ? state.tests_started : 0;
    repair.remedy = Remedy::kReboot;
    BeginTesting(state, "the node has rebooted", context);
    state.tests_started = tests_started;  // The test itself may be what brings the node down.
  } else if (repair.step < kResetting) {
    EscalateToReboot(state, gpu);
    if (!EndIfRemedyIsRuledOut(state, gpu, context)) AdvanceToRemedy(state, *gpu, all, context);
  } else if (repair.step == kRebooting &&
             context.node.time - repair.step_since > context.policy.reboot_timeout) {
    FailRepair(state, context.node.time, "the node has not rebooted within repair.reboot_timeout",
               "check repair.reboot_command; reboot the node, and run `gpuward repair` again");
  } else if (repair.step == kTesting && state.command_id.empty()) {
    AdvanceToTest(state, gpu, all, context);
  }
}

/// Whether the same command could succeed later. A refused command has changed nothing.
bool IsWorthRetrying(const Receipt& receipt) {
  using enum ErrorCode;
  return receipt.outcome == Outcome::kExpired ||
         (receipt.outcome == Outcome::kRefused &&
          std::ranges::count(std::array{kInUse, kBusy, kNotRecorded}, CodeOf(receipt.error)) > 0);
}

std::string ProblemIn(const Receipt& receipt) {
  return receipt.error ? receipt.error->message : std::string(EnumName(receipt.outcome));
}

void OnResetReceipt(RepairState& state, const Receipt& receipt, const RepairContext& context) {
  if (IsWorthRetrying(receipt)) {
    EnterStep(state, kAwaitingJobs, context.node.time, ProblemIn(receipt));
    state.retry_at = context.node.time + kRetryDelay;
    return;
  }
  // If an earlier agent has sent the reset with other options, the journal knows only its ID.
  const bool was_sent_before = CodeOf(receipt.error) == ErrorCode::kIdTaken;
  if (receipt.outcome == Outcome::kRefused && !was_sent_before) {
    OnRemedyFailed(state, "the GPU cannot be reset: " + ProblemIn(receipt),
                   "reboot the node, or set repair.reboot_command in the config file", context);
    return;
  }
  state.needs_test = true;
  const auto change = std::ranges::find(receipt.changes, state.repair.uuid, &ChangeRecord::uuid);
  if (change != receipt.changes.end() && change->outcome == Outcome::kFailed) {
    OnRemedyFailed(state, "the reset has failed: " + change->message, AdviceAfterRemedy(state),
                   context);
  } else {
    // A reset that was interrupted is not sent again. If it has had no effect, the fault is still
    // there when the test is due.
    const bool was_interrupted = was_sent_before || receipt.outcome == Outcome::kUnknown;
    BeginTesting(state, was_interrupted ? "the reset was interrupted" : "", context);
  }
}

void RetryTest(RepairState& state, const Error& why, WallTime now) {
  if (state.tests_started >= kMaxTestStarts) {
    FailRepair(state, now, "the GPU could not be tested: " + why.message,
               why.hint.empty() ? kHaveItChecked : why.hint + "; then run `gpuward repair` again");
    return;
  }
  state.command_id.clear();
  state.retry_at = now + kRetryDelay;
  state.repair.message = "the test will be tried again: " + why.message;
}

/// Returns the worst result of the GPU and its partitions, or null if the report has none.
const TestResult* WorstResult(const DiagReport& report, const std::string& gpu_uuid) {
  const TestResult* worst = nullptr;
  for (const DeviceDiagnosis& device : report.devices) {
    if (device.gpu_uuid != gpu_uuid) continue;
    if (device.tests.empty()) return nullptr;
    for (const TestResult& result : device.tests) {
      if (!worst || result.verdict > worst->verdict) worst = &result;
    }
  }
  return worst;
}

void JudgeTest(RepairState& state, const DiagReport& report, const RepairContext& context) {
  const WallTime now = context.node.time;
  const Gpu* gpu = FindGpu(context.node.gpus, state.repair.uuid);
  const TestResult* worst = WorstResult(report, state.repair.uuid);
  if (!worst || !gpu) {
    RetryTest(state, {.message = "the run has no result for the GPU"}, now);
  } else if (worst->verdict == Verdict::kNotTested) {
    RetryTest(state, {.message = worst->message, .hint = worst->action}, now);
  } else if (worst->verdict != Verdict::kPass) {
    // A failed test's own advice is to reset the GPU, which the repair has done already.
    const bool has_advice = worst->verdict != Verdict::kFail && !worst->action.empty();
    FailRepair(state, now,
               fmt::format("the GPU has not passed the test {}: {}", EnumName(worst->test),
                           worst->message),
               has_advice ? worst->action : kHaveItChecked);
  } else if (const HealthReason* fault = WorstFault(*gpu)) {
    FailRepair(state, now, "the GPU has passed its test, but still has a fault: " + fault->message,
               fault->action);
  } else {
    EnterStep(
        state, kRepaired, now,
        fmt::format("after the {}, the GPU has passed diagnostic run {}, and is back in service",
                    EnumName(state.repair.remedy), report.id));
    state.needs_test = false;
    if (context.node.drain.state == SchedulerState::kDrainedByOthers)
      state.repair.action =
          "the scheduler has the node drained or down for a reason of its own, so resume it there";
  }
}

}  // namespace

void AdvanceRepairs(RepairStates& states, const RepairContext& context) {
  // The remedies go first, because a reset would stop the tests that have begun on other GPUs.
  std::vector<RepairState*> testing;
  for (RepairState& state : states) {
    if (state.repair.step == kTesting) {
      testing.push_back(&state);
    } else {
      Advance(state, states, context);
    }
  }
  for (RepairState* state : testing) Advance(*state, states, context);

  std::erase_if(states, [&](const RepairState& state) {
    const bool still_matters =
        (state.needs_test || state.fault_remains) && FindGpu(context.node.gpus, state.repair.uuid);
    return state.repair.HasEnded() && !still_matters &&
           context.node.time - state.repair.step_since > kKeepEndedFor;
  });
}

Command CommandOf(const RepairState& state, const RepairContext& context) {
  Command command{.id = state.command_id,
                  .time = context.node.time,
                  .who = "repair:" + state.repair.id,
                  .gpus = state.repair.uuid};
  const Gpu* gpu = FindGpu(context.node.gpus, state.repair.uuid);
  if (state.repair.step == kTesting) {
    command.instructions = {{Action::kDiag, std::string(EnumName(context.policy.test))}};
    if (gpu != nullptr && LacksItsInstances(state, *gpu))
      command.instructions = {{Action::kMigCreate, state.mig_profiles}};
    command.timeout = kTestStartTimeout;
    return command;
  }
  command.instructions = {{Action::kReset}};
  command.timeout = kResetTimeout;
  if (gpu != nullptr) {
    const std::vector<const Gpu*> group = GpusResetWith(*gpu, context.node);
    for (const Gpu* other : std::span(group).subspan(1)) command.gpus += "," + other->identity.uuid;
    // The controller takes a GPU that hides its use to be in use, because it cannot know better.
    command.force =
        std::ranges::any_of(group, [](const Gpu* member) { return HidesItsUse(*member); }) &&
        DescribeUseOf(group).empty();
  }
  return command;
}

void OnRepairReceipt(RepairStates& states, const Receipt& receipt, const RepairContext& context) {
  const auto was_reset = [&](const RepairState& state) {
    return std::ranges::any_of(receipt.changes, [&](const ChangeRecord& change) {
      return change.uuid == state.repair.uuid && change.action == Action::kReset &&
             change.outcome == Outcome::kDone;
    });
  };
  for (RepairState& state : states) {
    const Repair& repair = state.repair;
    if (state.command_id != receipt.command.id) {
      // One reset serves all the linked GPUs that are waiting for one.
      if (repair.step == kAwaitingJobs && repair.remedy == Remedy::kReset && was_reset(state))
        BeginTesting(state, "", context);
    } else if (repair.step == kResetting) {
      OnResetReceipt(state, receipt, context);
    } else if (receipt.outcome != Outcome::kDone) {
      RetryTest(state, {.message = ProblemIn(receipt)}, context.node.time);
    } else if (receipt.command.Has(Action::kMigCreate)) {
      state.command_id.clear();
      state.mig_profiles.clear();
      state.retry_at = context.node.time + kRetryDelay;  // The readings have yet to show them.
    }
  }
}

void OnTestEnded(RepairStates& states, const DiagReport& report, const RepairContext& context) {
  for (RepairState& state : states) {
    if (state.command_id == report.id) JudgeTest(state, report, context);
  }
}

void OnRebootCommandFailed(RepairStates& states, const std::string& why, WallTime now) {
  for (RepairState& state : states) {
    if (state.repair.step != kRebooting) continue;
    FailRepair(state, now, "the reboot command has failed: " + why,
               "check repair.reboot_command; reboot the node, and run `gpuward repair` again");
  }
}

std::vector<std::string> OverdueGpus(const RepairState& state, const RepairContext& context) {
  const Repair& repair = state.repair;
  const Gpu* gpu = FindGpu(context.node.gpus, repair.uuid);
  if (gpu == nullptr || repair.step != kAwaitingJobs || !IsPastDeadline(repair, context)) return {};
  // No job is ended for a remedy that could not go ahead anyway.
  if (!WaitForPermitAndDrain(repair, *gpu, context).empty()) return {};
  std::vector<std::string> uuids;
  for (const Gpu* needed : GpusNeededBy(repair, *gpu, context.node)) {
    if (!DescribeUseOf({&needed, 1}).empty()) uuids.push_back(needed->identity.uuid);
  }
  return uuids;
}

}  // namespace gpuward::agent
