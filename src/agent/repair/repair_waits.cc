#include "agent/repair/repair_waits.h"

#include <algorithm>

#include "agent/repair/remedies.h"
#include "control/drain_reason.h"
#include "control/node_text.h"
#include "control/plan.h"

namespace gpuward::agent {
namespace {

using enum RepairStep;

constexpr std::string_view kDetached = "the agent is detached from the GPU's driver";

bool AnyIsAt(const RepairStates& all, RepairStep step) {
  return std::ranges::any_of(all, [&](const RepairState& s) { return s.repair.step == step; });
}

bool AnyIsUnderTest(const RepairStates& all) {
  return std::ranges::any_of(all, [](const RepairState& state) {
    return state.repair.step == kTesting && !state.command_id.empty();
  });
}

bool HasFinding(const Gpu& gpu, std::string_view code) {
  return HasReason(gpu, code) || std::ranges::count(gpu.notices, code, &HealthReason::code) > 0;
}

/// Waits for a process that its GPU no longer lists. The agent cannot end such a process at the
/// deadline, so the remedy then goes ahead.
std::string WaitForUnlistedProcess(const Repair& repair, const Gpu& gpu,
                                   const RepairContext& context) {
  if (IsPastDeadline(repair, context)) return {};
  for (const Gpu* needed : GpusNeededBy(repair, gpu, context.node)) {
    if (!HidesItsUse(*needed)) continue;
    if (const auto pid = context.last_seen_process(*needed))
      return fmt::format("process {} was using {} when it stopped answering, and is still running",
                         *pid, DisplayName(*needed));
  }
  return {};
}

std::string WaitForLastJob(const DrainStatus& drain) {
  if (drain.scheduler == Scheduler::kNone || drain.has_jobs == false) return {};
  if (!drain.has_jobs) return DescribeUnknownJobs(drain.scheduler);
  return drain.scheduler == Scheduler::kKubernetes
             ? "the node still has a pod that is not a DaemonSet's"
             : "the scheduler still runs a job on the node";
}

}  // namespace

bool IsPastDeadline(const Repair& repair, const RepairContext& context) {
  const auto& deadline = context.policy.deadline;
  return deadline && context.node.time - repair.step_since >= *deadline;
}

bool IsDrainedByAPerson(const DrainStatus& drain) {
  return drain.by_operator || IsDrainedByAdministrator(drain);
}

std::string WaitForPermit(const Repair& repair, const RepairContext& context) {
  const std::optional<RepairPermit>& permit = context.permit;
  if (!permit || repair.skips_breaker || std::ranges::count(permit->repair_ids, repair.id) > 0)
    return {};
  return permit->refusal.empty() ? "the server has not answered yet" : permit->refusal;
}

std::string WaitForDrain(const DrainStatus& drain) {
  // TORQUE's own health script takes the node offline, and the agent cannot ask whether it has.
  if (drain.scheduler == Scheduler::kNone || drain.scheduler == Scheduler::kTorque ||
      IsDrainedAtScheduler(drain))
    return {};
  return drain.problem.empty() ? "the scheduler has not drained the node yet" : drain.problem;
}

std::string WaitForPermitAndDrain(const Repair& repair, const Gpu& gpu,
                                  const RepairContext& context) {
  const DrainStatus& drain = context.node.drain;
  if (std::string wait = WaitForPermit(repair, context); !wait.empty()) return wait;
  if (std::string wait = WaitForDrain(drain); !wait.empty()) return wait;
  if (std::ranges::any_of(GpusNeededBy(repair, gpu, context.node),
                          [](const Gpu* needed) { return IsDetached(*needed); }))
    return std::string(kDetached);
  return {};
}

std::string WaitForRemedy(const RepairState& state, const Gpu& gpu, const RepairStates& all,
                          const RepairContext& context) {
  const Repair& repair = state.repair;
  const bool reboots = repair.remedy == Remedy::kReboot;
  if (AnyIsAt(all, kResetting) || AnyIsUnderTest(all) || (!reboots && AnyIsAt(all, kRebooting)))
    return "the repair of another GPU goes first";
  if (std::string wait = WaitForPermitAndDrain(repair, gpu, context); !wait.empty()) return wait;
  if (std::string use = DescribeUseOf(GpusNeededBy(repair, gpu, context.node)); !use.empty())
    return use;
  if (std::string wait = WaitForUnlistedProcess(repair, gpu, context); !wait.empty()) return wait;
  // At the deadline, the reboot itself ends the jobs that have no GPU.
  return reboots && !IsPastDeadline(repair, context) ? WaitForLastJob(context.node.drain) : "";
}

std::string WaitForGpuToRestart(const Gpu* gpu, const RepairContext& context) {
  if (gpu && IsDetached(*gpu)) return std::string(kDetached);
  if (!gpu || !IsUp(*gpu) || HasReason(*gpu, "sensors_failing")) return "the GPU gives no readings";
  if (HasFinding(*gpu, "fabric_starting")) return "the GPU has not joined its fabric";
  if (context.awaits_links(*gpu)) return "the GPU's links are not all up";
  return {};
}

std::string WaitForTest(const Gpu& gpu, const RepairStates& all, const RepairContext& context) {
  if (AnyIsAt(all, kResetting) || AnyIsAt(all, kRebooting))
    return "the repair of another GPU goes first";
  // The agent applies the config's settings after a reset, and each of them would stop the test.
  if (context.command_is_running) return "another command is changing the GPUs";
  const Gpu* const tested = &gpu;
  return DescribeUseOf({&tested, 1});
}

std::vector<const Gpu*> GpusNeededBy(const Repair& repair, const Gpu& gpu, const Node& node) {
  if (repair.remedy != Remedy::kReboot) return GpusResetWith(gpu, node);
  std::vector<const Gpu*> all;
  all.reserve(node.gpus.size());
  for (const Gpu& each : node.gpus) all.push_back(&each);
  return all;
}

std::string DescribeUseOf(std::span<const Gpu* const> gpus) {
  for (const Gpu* gpu : gpus) {
    const std::string use = HidesItsUse(*gpu) ? DescribeUse(*gpu, "", 0) : DescribeUse(*gpu, "");
    if (!use.empty()) return fmt::format("{} is not free: {}", DisplayName(*gpu), use);
  }
  return {};
}

}  // namespace gpuward::agent
