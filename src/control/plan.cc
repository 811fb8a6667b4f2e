#include "control/plan.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include <fmt/core.h>

#include "model/allocation.h"
#include "model/selector.h"

namespace gpuward {
namespace {

using enum Action;

/// Copies the GPU, leaving out whatever belongs only to its other partitions.
Gpu CopyOf(DeviceRef device) {
  Gpu copy = *device.gpu;
  if (!device.partition) return copy;
  copy.sample.partitions = {*device.partition};
  copy.sample.readings = device.CurrentReadings();
  std::erase_if(copy.sample.processes,
                [&](const Process& p) { return p.partition_uuid != device.Uuid(); });
  std::erase_if(copy.claims, [&](const Claim& claim) { return !Covers(claim, device.Uuid()); });
  return copy;
}

std::string Describe(const PlanStep& step) {
  return fmt::format("{} on {}", FormatInstructions({step.instruction}), DisplayName(step.gpu));
}

Result<> CheckProfiles(const PlanStep& step) {
  const std::string list = "," + step.instruction.value + ",";
  std::ptrdiff_t known = 0;
  std::string names;
  for (const MigProfile& profile : step.setting.profiles) {
    const std::string name = "," + profile.name + ",";
    int count = 0;
    for (std::size_t at = list.find(name); at != std::string::npos; at = list.find(name, at + 1))
      ++count;
    if (count > profile.free) {
      return Fail(ErrorCode::kOutOfRange,
                  fmt::format("{} has room for only {} more of the profile {}",
                              DisplayName(step.gpu), profile.free, profile.name),
                  "delete an instance first");
    }
    known += count;
    names += (names.empty() ? "" : ", ") + profile.name;
  }
  if (known == std::ranges::count(list, ',') - 1) return {};
  return Fail(ErrorCode::kOutOfRange,
              fmt::format("cannot apply {}: the GPU's profiles are {}", Describe(step), names));
}

struct CheckContext {
  const CommandPlan& plan;
  const Command& command;
  const Node& node;
};

Result<> CheckRange(const PlanStep& step, const CheckContext&) {
  const SettingState& setting = step.setting;
  const Instruction& instruction = step.instruction;
  if (setting.unavailable) return {};
  if (instruction.action == kMigCreate) return CheckProfiles(step);
  if (instruction.high == 0 || setting.max == 0 ||
      (instruction.low >= setting.min && instruction.high <= setting.max))
    return {};
  return Fail(ErrorCode::kOutOfRange,
              fmt::format("{} is out of range: the GPU accepts {:.0f} to {:.0f} {}", Describe(step),
                          setting.min, setting.max, TraitsOf(instruction.action).unit));
}

Result<> CheckSupport(const PlanStep& step, const CheckContext& context) {
  std::optional<Error> unavailable = step.setting.unavailable;
  const bool is_numeric = !TraitsOf(step.instruction.action).unit.empty();
  if (!unavailable && is_numeric && step.instruction.value == kDefaultValue &&
      step.setting.default_value.empty())
    unavailable = Error{ErrorCode::kNotSupported, "the driver reports no default value"};
  if (!unavailable) return {};
  const Error& why = *unavailable;
  // An error with a hint is caused by the GPU's current state, so the driver is not to blame.
  if (why.code != ErrorCode::kNotSupported || !why.hint.empty())
    return Fail(why.code, fmt::format("{}: {}", Describe(step), why.message), why.hint);
  return Fail(why.code,
              fmt::format("{} ({}) is not supported by the {} driver {}{}{}", Describe(step),
                          step.gpu.identity.name, EnumName(step.gpu.vendor),
                          DriverVersionOf(context.node, step.gpu.vendor),
                          why.message.empty() ? "" : ": ", why.message));
}

Result<> CheckLinkedGpus(const PlanStep& step, const CheckContext& context) {
  std::string unnamed;
  for (const std::string& address : step.setting.linked_gpus) {
    const auto is_at_address = [&](const PlanStep& s) {
      return s.gpu.identity.pci_address == address;
    };
    if (std::ranges::none_of(context.plan, is_at_address))
      unnamed += (unnamed.empty() ? "" : ",") + address;
  }
  if (unnamed.empty()) return {};
  return Fail(
      ErrorCode::kNotSupported,
      fmt::format("{} would also reset {}, because XGMI links those GPUs", Describe(step), unnamed),
      "name those GPUs too");
}

bool NeedsFreeGpu(const PlanStep& step, const Command& command) {
  return !command.force && TraitsOf(step.instruction.action).is_disruptive &&
         step.change.outcome == Outcome::kPlanned;
}

bool IsForPartition(const PlanStep& step) {
  return step.instruction.action == kMigDelete && !step.instruction.value.empty();
}

Result<> CheckUse(const PlanStep& step, const CheckContext& context) {
  if (!NeedsFreeGpu(step, context.command)) return {};
  // The driver's count covers the whole GPU, so it says nothing about one partition.
  const std::string use = DescribeUse(step.gpu, context.command.job,
                                      IsForPartition(step) ? std::nullopt : step.setting.processes);
  if (use.empty()) return {};
  // Waiting does not help if the GPU counts as in use only because it cannot be read.
  const bool is_unreadable =
      HidesItsUse(step.gpu) && step.gpu.claims.empty() && !step.setting.processes;
  return Fail(ErrorCode::kInUse, fmt::format("cannot apply {}: {}", Describe(step), use),
              is_unreadable ? "no job is known to hold the GPU; pass --force, or run `gpuward "
                              "repair`, which can also reboot the node"
                            : "wait until the GPU is free, or pass --force");
}

/// Fills in the step's change. A step that has nothing left to do gets its final outcome.
void PredictChange(PlanStep& step) {
  const SettingState& setting = step.setting;
  const Action action = step.instruction.action;
  ChangeRecord& change = step.change;
  change.before = setting.value;
  if (TraitsOf(action).is_setting)
    change.wanted = step.instruction.value == kDefaultValue && !setting.default_value.empty()
                        ? setting.default_value
                        : step.instruction.value;
  if (action == kClearEcc) change.wanted = EccCountsValue(0, 0);
  if (action == kMigCreate) change.wanted = "+" + step.instruction.value;
  if (action == kMigDelete)
    change.wanted =
        step.instruction.value.empty() ? "none" : "-" + step.gpu.sample.partitions.at(0).profile;
  if (action == kMigProfiles) change.profiles = setting.profiles;
  if (action == kEcc) change.message = "the change needs a reset of the GPU";
  if (!change.wanted.empty() && change.wanted == setting.value && setting.pending.empty()) {
    change.outcome = Outcome::kUnchanged;
    change.after = change.before;
    change.message.clear();
  } else if (action == kEcc && change.wanted == setting.pending) {
    RecordReadBack(step, {}, setting);
  }
}

/// Whether `value` is the requested clock range, rounded to the hardware's steps.
bool IsRoundedFrom(const Instruction& instruction, const std::string& value) {
  constexpr double kMaxStepMegahertz = 50;
  // A value with a comma lists tiles whose clocks differ.
  if (instruction.action != kClocks || value.contains(',')) return false;
  char* rest = nullptr;
  const double low = std::strtod(value.c_str(), &rest);
  const double high = *rest == '-' ? std::strtod(rest + 1, nullptr) : low;
  return std::abs(low - instruction.low) < kMaxStepMegahertz &&
         std::abs(high - instruction.high) < kMaxStepMegahertz;
}

/// Parses the selectors, and refuses one that matches nothing or whose range goes past the last
/// GPU.
Result<std::vector<Selector>> MatchingSelectors(const std::string& text,
                                                const std::vector<Gpu>& gpus) {
  auto selectors = ParseSelectors(text);
  if (!selectors)
    return Fail(ErrorCode::kUnknownGpu, selectors.error().message, std::string(kSelectorForms));
  if (const auto matched = CheckEachMatches(*selectors, gpus); !matched)
    return Fail(ErrorCode::kUnknownGpu, matched.error().message);
  for (Selector end : *selectors) {
    end.first = end.last;
    if (end.IsPositional() && !CheckEachMatches({&end, 1}, gpus))
      return Fail(ErrorCode::kUnknownGpu, fmt::format("{} goes past the last GPU", end.text));
  }
  return selectors;
}

}  // namespace

Result<std::vector<DeviceRef>> TargetsOf(const Command& command, const std::vector<Gpu>& gpus) {
  const bool whole_node = command.IsForWholeNode();
  const bool all_by_default = std::ranges::any_of(command.instructions, [](const Instruction& i) {
    return TraitsOf(i.action).scope == ActionTraits::Scope::kAllGpusByDefault;
  });
  if (whole_node && !command.gpus.empty() && command.gpus != "all")
    return Fail(ErrorCode::kUnknownGpu, "this action applies to all of a node's GPUs at once",
                "leave out --gpu");
  if (whole_node || (command.instructions.empty() && command.gpus.empty())) return {};
  if (command.gpus.empty() && !all_by_default)
    return Fail(ErrorCode::kUnknownGpu, "no GPU is named",
                "name the GPUs with --gpu, or pass --gpu all");

  const std::vector<Selector> selectors =
      TRY(MatchingSelectors(command.gpus.empty() ? "all" : command.gpus, gpus));
  std::vector<DeviceRef> targets;
  for (const Gpu& gpu : gpus) {
    if (std::ranges::any_of(selectors, [&](const Selector& s) { return Matches(s, gpu); })) {
      targets.push_back({&gpu});
      continue;
    }
    for (const Partition& partition : gpu.sample.partitions) {
      const auto names_it = [&](const Selector& s) { return MatchesUuid(s, partition.uuid); };
      if (std::ranges::none_of(selectors, names_it)) continue;
      if (!command.Has(kMigDelete) && !command.Has(kDiag)) {
        return Fail(ErrorCode::kUnknownGpu,
                    fmt::format("{} is a partition of {}, but this action applies to whole GPUs",
                                partition.uuid, DisplayName(gpu)));
      }
      targets.push_back({&gpu, &partition});
    }
  }
  if (targets.empty()) return Fail(ErrorCode::kUnknownGpu, "the node has no GPU");
  return targets;
}

Result<CommandPlan> DraftPlan(const std::vector<DeviceRef>& targets,
                              const std::vector<Instruction>& instructions) {
  const Action first = instructions.front().action;
  if (targets.empty())
    return CommandPlan{
        {.gpu = {}, .instruction = instructions.front(), .change = {.action = first}}};
  CommandPlan plan;
  for (const DeviceRef target : targets) {
    const Gpu gpu = CopyOf(target);
    // A reset is still tried on a GPU that gives no readings, since it may bring the GPU back.
    if (NeedsProbe(first) && (!gpu.index || (first != kReset && !IsUp(gpu)))) {
      const HealthReason reason = gpu.reasons.empty() ? HealthReason() : gpu.reasons.front();
      return Fail(ErrorCode::kGpuUnavailable,
                  fmt::format("{} cannot be changed now: {}", DisplayName(gpu), reason.message),
                  reason.action);
    }
    for (Instruction instruction : instructions) {
      if (instruction.action == kMigDelete)
        instruction.value = target.partition ? target.Uuid() : "";
      plan.push_back({gpu, instruction, {}, {gpu.index, gpu.identity.uuid, instruction.action}});
    }
  }
  return plan;
}

std::optional<PlanStep> HealthStepForNode(const Command& command, const Node& node) {
  const bool clears = command.Has(kHealthClear) && !node.findings.empty();
  const bool accepts =
      command.Has(kHealthAccept) && !std::ranges::all_of(node.network_ports, &NetworkPort::active);
  if (!command.gpus.empty() || (!clears && !accepts)) return std::nullopt;
  const Action action = clears ? kHealthClear : kHealthAccept;
  return PlanStep{.gpu = {}, .instruction = {action}, .change = {.action = action}};
}

Result<CommandPlan> ValidatePlan(CommandPlan plan, const Command& command, const Node& node) {
  // A listing of profiles leaves out the GPUs that have no MIG, unless no GPU has it.
  const auto lacks_mig = [](const PlanStep& step) {
    return CodeOf(step.setting.unavailable) == ErrorCode::kNotSupported;
  };
  if (command.Has(kMigProfiles) && !std::ranges::all_of(plan, lacks_mig))
    std::erase_if(plan, lacks_mig);

  std::ranges::for_each(plan, PredictChange);
  // Each check runs on every step before the next check starts, so that a user is not told to wait
  // for a GPU when the command could never succeed.
  for (const auto check : {CheckRange, CheckSupport, CheckLinkedGpus, CheckUse}) {
    for (const PlanStep& step : plan) {
      if (Result<> checked = check(step, {plan, command, node}); !checked)
        return std::unexpected(checked.error());
    }
  }
  return plan;
}

Result<> CheckDetach(const Command& command, std::span<const Job> running) {
  if (!command.Has(kDetach) || command.force) return {};
  // A driver's upgrade on Kubernetes detaches the agent while pods still hold their claims.
  std::vector<Job> jobs;
  std::ranges::copy_if(running, std::back_inserter(jobs), std::not_fn(&Job::IsObserved));
  if (jobs.empty()) return {};
  // The ID of a manual job is its user's own text, and the refusal can go to other hosts.
  const Job& first = jobs.front();
  const std::string job = first.kind == JobKind::kManual
                              ? "a job"
                              : fmt::format("{} job {}", EnumName(first.kind), first.id);
  return Fail(ErrorCode::kInUse,
              fmt::format("cannot detach: {} running, and would not be measured while detached",
                          jobs.size() == 1 ? job + " is" : fmt::format("{} jobs are", jobs.size())),
              "wait until `gpuward job list` shows none running, or pass --force");
}

void FailIfClaimed(PlanStep& step, const Command& command, const Node& node) {
  const Gpu* current = FindGpu(node.gpus, step.change.uuid);
  if (current == nullptr || !NeedsFreeGpu(step, command)) return;
  step.gpu.claims = current->claims;
  if (IsForPartition(step))
    std::erase_if(step.gpu.claims,
                  [&](const Claim& c) { return !Covers(c, step.instruction.value); });
  if (const std::string use = DescribeUse(step.gpu, command.job, 0); !use.empty()) {
    step.change.outcome = Outcome::kFailed;
    step.change.message =
        fmt::format("the change was not tried, because the GPU is no longer free: {}", use);
  }
}

CommandPlan VolatileSettings(const CommandPlan& plan, const Node& node) {
  CommandPlan settings;
  for (const Gpu& gpu : node.gpus) {
    const std::string& uuid = gpu.identity.uuid;
    const bool named =
        std::ranges::any_of(plan, [&](const PlanStep& other) { return other.change.uuid == uuid; });
    if (named || !TraitsOf(gpu.vendor).uses_nvml || !IsUp(gpu) ||
        gpu.sample.readings.IsSet(Metric::kPersistenceEnabled))
      continue;
    for (const Action action : kAllValues<Action>) {
      if (TraitsOf(action).restored_after_close)
        settings.push_back({gpu, {action}, {}, {gpu.index, uuid, action}});
    }
  }
  return settings;
}

std::string DescribeUse(const Gpu& gpu, std::string_view job, std::optional<int> processes) {
  for (const Claim& claim : gpu.claims) {
    if (claim.owner.kind == OwnerKind::kPod)
      return fmt::format("pod {}/{} holds it", claim.owner.pod_namespace, claim.owner.pod_name);
    if (claim.owner.kind == OwnerKind::kDiag)
      return fmt::format("diagnostic run {} holds it", claim.owner.id);
    if (claim.owner.kind == OwnerKind::kRun) return fmt::format("run {} holds it", claim.owner.id);
    if (claim.owner.id != job)
      return fmt::format("{} job {} holds it", EnumName(claim.owner.kind), claim.owner.id);
  }
  const Reading count = processes ? *processes : gpu.sample.readings[Metric::kRunningProcesses];
  if (count.value_or(0) == 1) return "a process is using it";
  if (count.value_or(0) > 1) return fmt::format("{:.0f} processes are using it", *count);
  return !count && InUse(gpu.sample.readings)
             ? "it may be in use, and its processes cannot be listed"
             : "";
}

bool HidesItsUse(const Gpu& gpu) {
  const Readings& readings = gpu.sample.readings;
  return !readings[Metric::kRunningProcesses] && !readings[Metric::kMemoryUsed] &&
         !gpu.sample.suspended;
}

void RecordReadBack(PlanStep& step, const std::optional<Error>& failure,
                    const SettingState& after) {
  ChangeRecord& change = step.change;
  const auto set_outcome = [&](Outcome outcome, std::string message) {
    change.outcome = outcome;
    change.message = std::move(message);
  };
  // Clocks are rounded to the hardware's steps, and ECC counts may rise again at once.
  const bool exact = TraitsOf(change.action).is_setting && change.action != kClocks;
  change.after = after.value;
  if (failure) {
    const std::string why =
        failure->message.empty() ? "the driver does not support the change" : failure->message;
    set_outcome(Outcome::kFailed, failure->hint.empty() ? why : why + "; " + failure->hint);
  } else if (!after.pending.empty() && after.pending == change.wanted) {
    set_outcome(Outcome::kPending,
                "the change takes effect when the GPU is reset or the node reboots");
  } else if (after.unavailable) {
    set_outcome(Outcome::kDone,
                "the value cannot be read back" +
                    (after.unavailable->message.empty() ? "" : ": " + after.unavailable->message));
  } else if (after.value.empty()) {
    set_outcome(Outcome::kDone,
                change.action == kClocks ? "the driver cannot read the clocks back" : "");
  } else if (after.value != change.wanted && !IsRoundedFrom(step.instruction, after.value) &&
             (exact || (after.value == change.before && change.wanted != kDefaultValue))) {
    set_outcome(Outcome::kFailed, "the driver accepted the change, but shows " + after.value);
  } else {
    set_outcome(Outcome::kDone, "");
  }
}

}  // namespace gpuward
