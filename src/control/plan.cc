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

bool IsNamedWhole(const Gpu& gpu, std::span<const Selector> selectors) {
  return std::ranges::any_of(selectors, [&](const Selector& s) { return Matches(s, gpu); });
}

CommandTarget Only(const Gpu& gpu, const Partition& partition) {
  Gpu part = gpu;
  part.sample.partitions = {partition};
  part.sample.readings = partition.readings;
  std::erase_if(part.sample.processes,
                [&](const Process& p) { return p.partition_uuid != partition.uuid; });
  std::erase_if(part.claims, [&](const Claim& claim) { return !Covers(claim, partition.uuid); });
  return {std::move(part), partition.uuid};
}

std::string What(const PlanStep& step) {
  return fmt::format("{} on {}", Summarise({step.instruction}), DisplayName(step.gpu));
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
                  fmt::format("{} has room for {} more of {}", DisplayName(step.gpu), profile.free,
                              profile.name),
                  "delete an instance first");
    }
    known += count;
    names += (names.empty() ? "" : ", ") + profile.name;
  }
  if (known == std::ranges::count(list, ',') - 1) return {};
  return Fail(ErrorCode::kOutOfRange, fmt::format("{}: its profiles are {}", What(step), names));
}

struct Whole {
  const CommandPlan& plan;
  const Command& command;
  const Node& node;
};

Result<> CheckRange(const PlanStep& step, const Whole&) {
  const SettingState& setting = step.setting;
  const Instruction& instruction = step.instruction;
  if (setting.obstacle) return {};
  if (instruction.action == kMigCreate) return CheckProfiles(step);
  if (instruction.high == 0 || setting.most == 0 ||
      (instruction.low >= setting.least && instruction.high <= setting.most))
    return {};
  return Fail(
      ErrorCode::kOutOfRange,
      fmt::format("{} is out of range: it takes {:.0f} to {:.0f} {}", What(step), setting.least,
                  setting.most, instruction.action == kClocks ? "MHz" : "W"));
}

Result<> CheckSupport(const PlanStep& step, const Whole& whole) {
  std::optional<Error> obstacle = step.setting.obstacle;
  const bool scale = step.instruction.action == kPowerLimit || step.instruction.action == kClocks;
  if (!obstacle && scale && step.instruction.value == kDefaultValue && step.setting.usual.empty())
    obstacle = Error{ErrorCode::kNotSupported, "it does not say what the default is"};
  if (!obstacle) return {};
  const Error& why = *obstacle;
  // What has a cure lies in the GPU's state, and is no lack of the driver's.
  if (why.code != ErrorCode::kNotSupported || !why.hint.empty())
    return Fail(why.code, fmt::format("{}: {}", What(step), why.message), why.hint);
  return Fail(why.code, fmt::format("{} ({}) is not supported by the {} driver {}{}{}", What(step),
                                    step.gpu.identity.name, Word(step.gpu.vendor),
                                    DriverVersionOf(whole.node, step.gpu.vendor),
                                    why.message.empty() ? "" : ": ", why.message));
}

Result<> CheckCompanions(const PlanStep& step, const Whole& whole) {
  std::string unnamed;
  for (const std::string& address : step.setting.companions) {
    const auto is_it = [&](const PlanStep& m) { return m.gpu.identity.pci_address == address; };
    if (std::ranges::none_of(whole.plan, is_it)) unnamed += (unnamed.empty() ? "" : ",") + address;
  }
  if (unnamed.empty()) return {};
  return Fail(ErrorCode::kNotSupported,
              fmt::format("{} would also reset {}, which XGMI joins it to", What(step), unnamed),
              "name them too");
}

bool NeedsItFree(const PlanStep& step, const Command& command) {
  return !command.force && TraitsOf(step.instruction.action).is_disruptive &&
         step.change.outcome == Outcome::kPlanned;
}

bool IsForPartition(const PlanStep& step) {
  return step.instruction.action == kMigDelete && !step.instruction.value.empty();
}

Result<> CheckUse(const PlanStep& step, const Whole& whole) {
  if (!NeedsItFree(step, whole.command)) return {};
  // The knob counts the whole GPU's processes.
  const std::string who = Occupant(step.gpu, whole.command.job,
                                   IsForPartition(step) ? std::nullopt : step.setting.processes);
  if (who.empty()) return {};
  return Fail(ErrorCode::kInUse, fmt::format("cannot apply {}: {}", What(step), who),
              "wait for that to end, or pass --force");
}

void Foresee(PlanStep& step) {
  const SettingState& setting = step.setting;
  const Action action = step.instruction.action;
  Change& change = step.change;
  change.before = setting.value;
  if (TraitsOf(action).is_setting)
    change.wanted = step.instruction.value == kDefaultValue && !setting.usual.empty()
                        ? setting.usual
                        : step.instruction.value;
  if (action == kClearEcc) change.wanted = EccCountsValue(0, 0);
  if (action == kMigCreate) change.wanted = "+" + step.instruction.value;
  if (action == kMigDelete)
    change.wanted =
        step.instruction.value.empty() ? "none" : "-" + step.gpu.sample.partitions.at(0).profile;
  if (action == kMigProfiles) change.profiles = setting.profiles;
  if (action == kEcc) change.message = "it takes a reset";
  if (!change.wanted.empty() && change.wanted == setting.value && setting.pending.empty()) {
    change.outcome = Outcome::kUnchanged;
    change.after = change.before;
    change.message.clear();
  } else if (action == kEcc && change.wanted == setting.pending) {
    ReadBack(step, {}, setting);
  }
}

/// Whether `value` is what was ordered, but for rounding to the hardware's steps.
bool IsRoundedFrom(const Instruction& instruction, const std::string& value) {
  constexpr double kLargestStep = 50;
  if (instruction.action != kClocks || value.contains(',')) return false;  // Tiles that differ.
  char* rest = nullptr;
  const double low = std::strtod(value.c_str(), &rest);
  const double high = *rest == '-' ? std::strtod(rest + 1, nullptr) : low;
  return std::abs(low - instruction.low) < kLargestStep &&
         std::abs(high - instruction.high) < kLargestStep;
}

}  // namespace

Result<std::vector<CommandTarget>> TargetsOf(const Command& command, const std::vector<Gpu>& gpus) {
  const bool whole_node = command.Has(kDetach) || command.Has(kAttach);
  const bool any =
      command.Has(kHealthClear) || command.Has(kHealthAccept) || command.Has(kMigProfiles);
  if (whole_node && !command.gpus.empty() && command.gpus != "all")
    return Fail(ErrorCode::kUnknownGpu, "that is done to all of a node's GPUs at once",
                "leave out --gpu");
  if (whole_node || (command.instructions.empty() && command.gpus.empty())) return {};
  if (command.gpus.empty() && !any)
    return Fail(ErrorCode::kUnknownGpu, "no GPU is named",
                "name some with --gpu, or say --gpu all");

  const auto selectors = ParseSelectors(command.gpus.empty() ? "all" : command.gpus);
  if (!selectors)
    return Fail(ErrorCode::kUnknownGpu, selectors.error().message, std::string(kSelectorForms));
  if (const auto matched = CheckEachMatches(*selectors, gpus); !matched)
    return Fail(ErrorCode::kUnknownGpu, matched.error().message);
  for (Selector end : *selectors) {
    end.first = end.last;
    if (end.IsPositional() && !CheckEachMatches({&end, 1}, gpus))
      return Fail(ErrorCode::kUnknownGpu, fmt::format("{} goes past the last GPU", end.text));
  }
  std::vector<CommandTarget> targets;
  for (Gpu& gpu : Narrow(gpus, *selectors)) {
    if (IsNamedWhole(gpu, *selectors)) {
      targets.push_back({std::move(gpu)});
    } else if (command.Has(kMigDelete)) {
      for (const Partition& partition : gpu.sample.partitions)
        targets.push_back(Only(gpu, partition));
    } else {
      return Fail(ErrorCode::kUnknownGpu,
                  fmt::format("that is a partition of {}, and this is done to whole GPUs",
                              DisplayName(gpu)));
    }
  }
  if (targets.empty()) return Fail(ErrorCode::kUnknownGpu, "there is no GPU");
  return targets;
}

Result<CommandPlan> DraftPlan(const std::vector<CommandTarget>& targets,
                              const std::vector<Instruction>& instructions) {
  const Action first = instructions.front().action;
  if (targets.empty())
    return CommandPlan{
        {.gpu = {}, .instruction = instructions.front(), .change = {.action = first}}};
  CommandPlan plan;
  for (const auto& [gpu, partition] : targets) {
    if (NeedsProbe(first) && (!gpu.index || (first != kReset && !IsUp(gpu)))) {
      const HealthReason reason = gpu.reasons.empty() ? HealthReason() : gpu.reasons.front();
      return Fail(ErrorCode::kGpuUnavailable,
                  fmt::format("{} cannot be changed now: {}", DisplayName(gpu), reason.message),
                  reason.action);
    }
    for (Instruction instruction : instructions) {
      if (instruction.action == kMigDelete) instruction.value = partition;
      plan.push_back({gpu, instruction, {}, {gpu.index, gpu.identity.uuid, instruction.action}});
    }
  }
  return plan;
}

Result<CommandPlan> ValidatePlan(CommandPlan plan, const Command& command, const Node& node) {
  // A listing is of those that have something to list.
  const auto has_none = [](const PlanStep& step) {
    return CodeOf(step.setting.obstacle) == ErrorCode::kNotSupported;
  };
  if (command.Has(kMigProfiles) && !std::ranges::all_of(plan, has_none))
    std::erase_if(plan, has_none);

  std::ranges::for_each(plan, Foresee);
  for (const auto check : {CheckRange, CheckSupport, CheckCompanions, CheckUse}) {
    for (const PlanStep& step : plan) {
      if (Result<> checked = check(step, {plan, command, node}); !checked)
        return std::unexpected(checked.error());
    }
  }
  return plan;
}

Result<> CheckDetach(const Command& command, std::span<const Job> running) {
  if (!command.Has(kDetach) || command.force || running.empty()) return {};
  // The ID of a manual job is its user's own text, and the refusal can go to other hosts.
  const Job& first = running.front();
  const std::string job = first.kind == JobKind::kManual
                              ? "a job"
                              : fmt::format("{} job {}", Word(first.kind), first.id);
  return Fail(
      ErrorCode::kInUse,
      fmt::format("cannot detach: {} running, and would not be measured meanwhile",
                  running.size() == 1 ? job + " is" : fmt::format("{} jobs are", running.size())),
      "wait until `gpuward job list` shows none running, or pass --force");
}

void Recheck(PlanStep& step, const Command& command, const Node& node) {
  const Gpu* now = FindGpu(node.gpus, step.change.uuid);
  if (now == nullptr || !NeedsItFree(step, command)) return;
  step.gpu.claims = now->claims;
  if (IsForPartition(step))
    std::erase_if(step.gpu.claims,
                  [&](const Claim& c) { return !Covers(c, step.instruction.value); });
  if (const std::string who = Occupant(step.gpu, command.job, 0); !who.empty()) {
    step.change.outcome = Outcome::kFailed;
    step.change.message = fmt::format("it was not tried, as {} by now", who);
  }
}

CommandPlan VolatileSettings(const CommandPlan& plan, const Node& node) {
  CommandPlan settings;
  for (const Gpu& gpu : node.gpus) {
    const std::string& uuid = gpu.identity.uuid;
    const bool named =
        std::ranges::any_of(plan, [&](const PlanStep& m) { return m.change.uuid == uuid; });
    if (named || gpu.vendor != Vendor::kNvidia || !IsUp(gpu) ||
        gpu.sample.readings.IsSet(Metric::kPersistenceEnabled))
      continue;
    for (const Action action : {kPowerLimit, kComputeMode})
      settings.push_back({gpu, {action}, {}, {gpu.index, uuid, action}});
  }
  return settings;
}

std::string Occupant(const Gpu& gpu, std::string_view job, std::optional<int> processes) {
  for (const Claim& claim : gpu.claims) {
    if (claim.owner.kind == OwnerKind::kPod)
      return fmt::format("pod {}/{} holds it", claim.owner.pod_namespace, claim.owner.pod_name);
    if (claim.owner.id != job)
      return fmt::format("{} job {} holds it", Word(claim.owner.kind), claim.owner.id);
  }
  const Reading count = processes ? *processes : gpu.sample.readings[Metric::kRunningProcesses];
  if (count.value_or(0) == 1) return "a process is using it";
  if (count.value_or(0) > 1) return fmt::format("{:.0f} processes are using it", *count);
  return !count && InUse(gpu.sample.readings)
             ? "it may be in use, as its processes cannot be listed"
             : "";
}

void ReadBack(PlanStep& step, const std::optional<Error>& failure, const SettingState& after) {
  Change& change = step.change;
  const auto judge = [&](Outcome outcome, std::string message) {
    change.outcome = outcome;
    change.message = std::move(message);
  };
  // Clocks are rounded to the hardware's steps, and errors may go on being counted.
  const bool exact = TraitsOf(change.action).is_setting && change.action != kClocks;
  change.after = after.value;
  if (failure) {
    const std::string why =
        failure->message.empty() ? "the driver does not support it" : failure->message;
    judge(Outcome::kFailed, failure->hint.empty() ? why : why + "; " + failure->hint);
  } else if (!after.pending.empty() && after.pending == change.wanted) {
    judge(Outcome::kPending, "it takes effect when the GPU is reset or the node reboots");
  } else if (after.obstacle) {
    judge(Outcome::kDone,
          "it cannot be read back" +
              (after.obstacle->message.empty() ? "" : ": " + after.obstacle->message));
  } else if (after.value.empty()) {
    judge(Outcome::kDone, change.action == kClocks ? "the driver has no way to read it back" : "");
  } else if (after.value != change.wanted && !IsRoundedFrom(step.instruction, after.value) &&
             (exact || (after.value == change.before && change.wanted != kDefaultValue))) {
    judge(Outcome::kFailed, "the driver took it, but shows " + after.value);
  } else {
    judge(Outcome::kDone, "");
  }
}

}  // namespace gpuward
