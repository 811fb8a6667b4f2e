#include "model/plan.h"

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

Target Only(const Gpu& gpu, const Partition& partition) {
  Gpu part = gpu;
  part.sample.partitions = {partition};
  part.sample.readings = partition.readings;
  std::erase_if(part.sample.processes,
                [&](const Process& p) { return p.partition_uuid != partition.uuid; });
  std::erase_if(part.claims, [&](const Claim& claim) { return !Covers(claim, partition.uuid); });
  return {std::move(part), partition.uuid};
}

std::string What(const Move& move) {
  return fmt::format("{} on {}", Summarise({move.order}), Designation(move.gpu));
}

Checked<> CheckProfiles(const Move& move) {
  const std::string list = "," + move.order.value + ",";
  std::ptrdiff_t known = 0;
  std::string names;
  for (const MigProfile& profile : move.knob.profiles) {
    const std::string name = "," + profile.name + ",";
    int count = 0;
    for (std::size_t at = list.find(name); at != std::string::npos; at = list.find(name, at + 1))
      ++count;
    if (count > profile.free) {
      return Deny(Denial::kOutOfRange,
                  fmt::format("{} has room for {} more of {}", Designation(move.gpu), profile.free,
                              profile.name),
                  "delete an instance first");
    }
    known += count;
    names += (names.empty() ? "" : ", ") + profile.name;
  }
  if (known == std::ranges::count(list, ',') - 1) return {};
  return Deny(Denial::kOutOfRange, fmt::format("{}: its profiles are {}", What(move), names));
}

struct Whole {
  const Plan& plan;
  const Command& command;
  const Node& node;
};

Checked<> CheckRange(const Move& move, const Whole&) {
  const Knob& knob = move.knob;
  const Order& order = move.order;
  if (knob.obstacle) return {};
  if (order.action == kMigCreate) return CheckProfiles(move);
  if (order.high == 0 || knob.most == 0 || (order.low >= knob.least && order.high <= knob.most))
    return {};
  return Deny(Denial::kOutOfRange,
              fmt::format("{} is out of range: it takes {:.0f} to {:.0f} {}", What(move),
                          knob.least, knob.most, order.action == kClocks ? "MHz" : "W"));
}

Checked<> CheckSupport(const Move& move, const Whole& whole) {
  Objection why = move.knob.obstacle;
  const bool scale = move.order.action == kPowerLimit || move.order.action == kClocks;
  if (!why && scale && move.order.value == kUsual && move.knob.usual.empty())
    why = {Denial::kNotSupported, "it does not say what the default is"};
  if (!why) return {};
  // What has a cure lies in the GPU's state, and is no lack of the driver's.
  if (why.code != Denial::kNotSupported || !why.cure.empty())
    return Deny(why.code, fmt::format("{}: {}", What(move), why.message), why.cure);
  return Deny(why.code, fmt::format("{} ({}) is not supported by the {} driver {}{}{}", What(move),
                                    move.gpu.identity.name, Word(move.gpu.vendor),
                                    DriverVersionOf(whole.node, move.gpu.vendor),
                                    why.message.empty() ? "" : ": ", why.message));
}

Checked<> CheckCompanions(const Move& move, const Whole& whole) {
  std::string unnamed;
  for (const std::string& address : move.knob.companions) {
    const auto is_it = [&](const Move& m) { return m.gpu.identity.pci_address == address; };
    if (std::ranges::none_of(whole.plan, is_it)) unnamed += (unnamed.empty() ? "" : ",") + address;
  }
  if (unnamed.empty()) return {};
  return Deny(Denial::kNotSupported,
              fmt::format("{} would also reset {}, which XGMI joins it to", What(move), unnamed),
              "name them too");
}

bool NeedsItFree(const Move& move, const Command& command) {
  return !command.force && IsDisruptive(move.order.action) && move.change.fate == Fate::kPlanned;
}

bool IsForPartition(const Move& move) {
  return move.order.action == kMigDelete && !move.order.value.empty();
}

Checked<> CheckUse(const Move& move, const Whole& whole) {
  if (!NeedsItFree(move, whole.command)) return {};
  // The knob counts the whole GPU's processes.
  const std::string who = Occupant(move.gpu, whole.command.job,
                                   IsForPartition(move) ? std::nullopt : move.knob.processes);
  if (who.empty()) return {};
  return Deny(Denial::kInUse, fmt::format("cannot apply {}: {}", What(move), who),
              "wait for that to end, or pass --force");
}

void Foresee(Move& move) {
  const Knob& knob = move.knob;
  const Action action = move.order.action;
  Change& change = move.change;
  change.before = knob.value;
  if (IsSetting(action))
    change.wanted =
        move.order.value == kUsual && !knob.usual.empty() ? knob.usual : move.order.value;
  if (action == kClearEcc) change.wanted = EccCountsValue(0, 0);
  if (action == kMigCreate) change.wanted = "+" + move.order.value;
  if (action == kMigDelete)
    change.wanted =
        move.order.value.empty() ? "none" : "-" + move.gpu.sample.partitions.at(0).profile;
  if (action == kMigProfiles) change.profiles = knob.profiles;
  if (action == kEcc) change.message = "it takes a reset";
  if (!change.wanted.empty() && change.wanted == knob.value && knob.pending.empty()) {
    change.fate = Fate::kUnchanged;
    change.after = change.before;
    change.message.clear();
  } else if (action == kEcc && change.wanted == knob.pending) {
    ReadBack(move, {}, knob);
  }
}

/// Whether `value` is what was ordered, but for rounding to the hardware's steps.
bool IsRoundedFrom(const Order& order, const std::string& value) {
  constexpr double kLargestStep = 50;
  if (order.action != kClocks || value.contains(',')) return false;  // Tiles that differ.
  char* rest = nullptr;
  const double low = std::strtod(value.c_str(), &rest);
  const double high = *rest == '-' ? std::strtod(rest + 1, nullptr) : low;
  return std::abs(low - order.low) < kLargestStep && std::abs(high - order.high) < kLargestStep;
}

}  // namespace

Checked<std::vector<Target>> TargetsOf(const Command& command, const std::vector<Gpu>& gpus) {
  const bool whole_node = command.Has(kDetach) || command.Has(kAttach);
  const bool any =
      command.Has(kHealthClear) || command.Has(kHealthAccept) || command.Has(kMigProfiles);
  if (whole_node && !command.gpus.empty() && command.gpus != "all")
    return Deny(Denial::kUnknownGpu, "that is done to all of a node's GPUs at once",
                "leave out --gpu");
  if (whole_node || (command.orders.empty() && command.gpus.empty())) return {};
  if (command.gpus.empty() && !any)
    return Deny(Denial::kUnknownGpu, "no GPU is named", "name some with --gpu, or say --gpu all");

  const auto selectors = ParseSelectors(command.gpus.empty() ? "all" : command.gpus);
  if (!selectors) return Deny(Denial::kUnknownGpu, selectors.error(), std::string(kSelectorForms));
  if (const auto matched = CheckEachMatches(*selectors, gpus); !matched)
    return Deny(Denial::kUnknownGpu, matched.error());
  for (Selector end : *selectors) {
    end.first = end.last;
    if (end.IsPositional() && !CheckEachMatches({&end, 1}, gpus))
      return Deny(Denial::kUnknownGpu, fmt::format("{} goes past the last GPU", end.text));
  }
  std::vector<Target> targets;
  for (Gpu& gpu : Narrow(gpus, *selectors)) {
    if (IsNamedWhole(gpu, *selectors)) {
      targets.push_back({std::move(gpu)});
    } else if (command.Has(kMigDelete)) {
      for (const Partition& partition : gpu.sample.partitions)
        targets.push_back(Only(gpu, partition));
    } else {
      return Deny(Denial::kUnknownGpu,
                  fmt::format("that is a partition of {}, and this is done to whole GPUs",
                              Designation(gpu)));
    }
  }
  if (targets.empty()) return Deny(Denial::kUnknownGpu, "there is no GPU");
  return targets;
}

Checked<Plan> Draft(const std::vector<Target>& targets, const std::vector<Order>& orders) {
  const Action first = orders.front().action;
  if (targets.empty())
    return Plan{{.gpu = {}, .order = orders.front(), .change = {.action = first}}};
  Plan plan;
  for (const auto& [gpu, partition] : targets) {
    if (NeedsProbe(first) && (!gpu.index || (first != kReset && !IsUp(gpu)))) {
      const Reason reason = gpu.reasons.empty() ? Reason() : gpu.reasons.front();
      return Deny(Denial::kGpuUnavailable,
                  fmt::format("{} cannot be changed now: {}", Designation(gpu), reason.message),
                  reason.action);
    }
    for (Order order : orders) {
      if (order.action == kMigDelete) order.value = partition;
      plan.push_back({gpu, order, {}, {gpu.index, gpu.identity.uuid, order.action}});
    }
  }
  return plan;
}

Checked<Plan> Vet(Plan plan, const Command& command, const Node& node) {
  // A listing is of those that have something to list.
  const auto has_none = [](const Move& move) {
    return move.knob.obstacle.code == Denial::kNotSupported;
  };
  if (command.Has(kMigProfiles) && !std::ranges::all_of(plan, has_none))
    std::erase_if(plan, has_none);

  std::ranges::for_each(plan, Foresee);
  for (const auto check : {CheckRange, CheckSupport, CheckCompanions, CheckUse}) {
    for (const Move& move : plan) {
      if (Checked<> checked = check(move, {plan, command, node}); !checked)
        return std::unexpected(checked.error());
    }
  }
  return plan;
}

Checked<> CheckDetach(const Command& command, std::span<const Job> running) {
  if (!command.Has(kDetach) || command.force || running.empty()) return {};
  // The ID of a manual job is its user's own text, and the refusal can go to other hosts.
  const Job& first = running.front();
  const std::string job = first.kind == JobKind::kManual
                              ? "a job"
                              : fmt::format("{} job {}", Word(first.kind), first.id);
  return Deny(
      Denial::kInUse,
      fmt::format("cannot detach: {} running, and would not be measured meanwhile",
                  running.size() == 1 ? job + " is" : fmt::format("{} jobs are", running.size())),
      "wait until `gpuward job list` shows none running, or pass --force");
}

void Recheck(Move& move, const Command& command, const Node& node) {
  const Gpu* now = FindGpu(node.gpus, move.change.uuid);
  if (now == nullptr || !NeedsItFree(move, command)) return;
  move.gpu.claims = now->claims;
  if (IsForPartition(move))
    std::erase_if(move.gpu.claims, [&](const Claim& c) { return !Covers(c, move.order.value); });
  if (const std::string who = Occupant(move.gpu, command.job, 0); !who.empty()) {
    move.change.fate = Fate::kFailed;
    move.change.message = fmt::format("it was not tried, as {} by now", who);
  }
}

Plan VolatileSettings(const Plan& plan, const Node& node) {
  Plan settings;
  for (const Gpu& gpu : node.gpus) {
    const std::string& uuid = gpu.identity.uuid;
    const bool named =
        std::ranges::any_of(plan, [&](const Move& m) { return m.change.uuid == uuid; });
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

void ReadBack(Move& move, const Objection& failure, const Knob& after) {
  Change& change = move.change;
  const auto judge = [&](Fate fate, std::string message) {
    change.fate = fate;
    change.message = std::move(message);
  };
  // Clocks are rounded to the hardware's steps, and errors may go on being counted.
  const bool exact = IsSetting(change.action) && change.action != kClocks;
  change.after = after.value;
  if (failure) {
    const std::string why =
        failure.message.empty() ? "the driver does not support it" : failure.message;
    judge(Fate::kFailed, failure.cure.empty() ? why : why + "; " + failure.cure);
  } else if (!after.pending.empty() && after.pending == change.wanted) {
    judge(Fate::kPending, "it takes effect when the GPU is reset or the node reboots");
  } else if (after.obstacle) {
    judge(Fate::kDone, "it cannot be read back" +
                           (after.obstacle.message.empty() ? "" : ": " + after.obstacle.message));
  } else if (after.value.empty()) {
    judge(Fate::kDone, change.action == kClocks ? "the driver has no way to read it back" : "");
  } else if (after.value != change.wanted && !IsRoundedFrom(move.order, after.value) &&
             (exact || (after.value == change.before && change.wanted != kUsual))) {
    judge(Fate::kFailed, "the driver took it, but shows " + after.value);
  } else {
    judge(Fate::kDone, "");
  }
}

}  // namespace gpuward
