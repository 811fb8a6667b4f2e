#include "kube/offer/allotment.h"

#include <algorithm>
#include <map>

#include "base/text/strings.h"
#include "kube/offer/offer.h"

namespace gpuward::kube {
namespace {

using config::MigStrategy;
using config::Offering;
using config::SelectorRule;

constexpr const char* kNvidiaGpu = "nvidia.com/gpu";
constexpr const char* kAmdGpu = "amd.com/gpu";

bool IsMig(const Unit& unit) {
  return unit.partition != nullptr && unit.gpu->vendor == Vendor::kNvidia;
}

bool IsDivided(const Gpu& gpu, const config::KubePolicy& policy) {
  if (gpu.vendor == Vendor::kNvidia && MigStrategyOf(policy) == MigStrategy::kNone) return false;
  const std::string_view mode = AttributeOf(gpu, "partition_mode");
  return !gpu.sample.partitions.empty() ||
         gpu.sample.readings.IsSet(Metric::kPartitioningEnabled) ||
         (mode.contains("px") && !mode.starts_with("spx"));
}

/// Empty if it has none.
std::string UsualName(const Unit& unit, const config::KubePolicy& policy) {
  const Gpu& gpu = *unit.gpu;
  if (gpu.vendor == Vendor::kIntel) {
    const std::string_view driver = AttributeOf(gpu, "kernel_driver");
    return driver.empty() ? "" : fmt::format("gpu.intel.com/{}", driver);
  }
  if (gpu.vendor == Vendor::kAmd) {
    const std::string_view mode = AttributeOf(gpu, "partition_mode");
    const bool by_mode = policy.amd_naming == config::AmdNaming::kMixed && !mode.empty();
    return by_mode ? fmt::format("amd.com/{}", mode) : kAmdGpu;
  }
  for (const auto& [of_instances, glob, name] : policy.namings) {
    if (of_instances == IsMig(unit) &&
        GlobMatches(glob, of_instances ? unit.partition->profile : gpu.identity.name))
      return name;
  }
  if (!IsMig(unit) || MigStrategyOf(policy) == MigStrategy::kSingle) return kNvidiaGpu;
  std::string profile = unit.partition->profile;
  std::ranges::replace(profile, '+', '.');
  // "1c.3g.40gb" shares its memory with its siblings, so it must not pass for a usual instance.
  return profile.empty() || profile.contains("c.") ? "" : "nvidia.com/mig-" + profile;
}

enum class Match { kNo, kMaybe, kYes };

Match MatchOf(const SelectorRule& rule, const Unit& unit, const Rules& rules) {
  const Selector& selector = rule.selector;
  if (selector.NamesPartition())
    return unit.partition && MatchesUuid(selector, unit.Uuid()) ? Match::kYes : Match::kNo;
  if (rules.named.Names(selector, *unit.gpu)) return Match::kYes;
  return rules.named.MayName(selector, *unit.gpu, rules.present) ? Match::kMaybe : Match::kNo;
}

Match MatchOf(const Offering& offering, const Allotment& allotment, const Rules& rules) {
  const Unit& unit = allotment.unit;
  if (!offering.from.empty() && offering.from != allotment.resource) return Match::kNo;
  if (!offering.profile.empty() &&
      !(unit.partition && GlobMatches(offering.profile, unit.partition->profile)))
    return Match::kNo;
  Match best = offering.gpus.empty() && offering.instances.empty() ? Match::kYes : Match::kNo;
  for (const SelectorRule& rule : offering.gpus) best = std::max(best, MatchOf(rule, unit, rules));
  for (const auto& [rule, position] : offering.instances) {
    if (unit.partition && unit.partition - unit.gpu->sample.partitions.data() == position)
      best = std::max(best, MatchOf(rule, unit, rules));
  }
  return best;
}

/// `taken` counts the devices that each entry has had.
void ApplyFirstOffering(Allotment& allotment, const Rules& rules,
                        std::map<const Offering*, int>& taken) {
  for (const Offering& offering : rules.policy.resources) {
    const Match match = MatchOf(offering, allotment, rules);
    if (match == Match::kNo || (offering.first && taken[&offering] >= offering.first)) continue;
    ++taken[&offering];
    if (match == Match::kMaybe)
      allotment.why_not = offering.place + " may mean it, by an index that is not known yet";
    allotment.renamed = !offering.name.empty() && offering.name != allotment.resource;
    if (allotment.renamed) allotment.resource = offering.name;
    allotment.replicas = offering.replicas;
    allotment.one_per_container = offering.one_per_container;
    return;
  }
  const Unit& unit = allotment.unit;
  const bool is_vgpu = rules.policy.volcano.enabled && unit.gpu->vendor == Vendor::kNvidia &&
                       unit.gpu->sample.partitions.empty();
  if (!is_vgpu && !rules.policy.dra) return;
  allotment.resource = is_vgpu ? kVolcanoResource : kDraResource;
  allotment.renamed = true;
  if (is_vgpu) allotment.memory_factor = rules.policy.volcano.memory_factor;
}

void ApplyOfferings(std::vector<Allotment>& allotments, const Rules& rules) {
  // "The first two" go by slot, so that they stay the same when a GPU vanishes and is listed last.
  std::multimap<std::string_view, Allotment*> by_slot;
  for (Allotment& allotment : allotments) {
    if (allotment.IsMade()) by_slot.emplace(allotment.unit.gpu->identity.pci_address, &allotment);
  }
  std::map<const Offering*, int> taken;
  for (const auto& [slot, allotment] : by_slot) {
    ApplyFirstOffering(*allotment, rules, taken);
    if (allotment->IsMade() && allotment->resource.empty())
      allotment->why_not = "it has no usual name; give it one under kube.resources";
  }
}

std::string Obstacle(const Unit& unit, const Rules& rules) {
  const Gpu& gpu = *unit.gpu;
  if (const std::string place = rules.ExclusionOf(unit); !place.empty())
    return "excluded by " + place;
  if (gpu.identity.uuid.starts_with(kUnidentified)) return "it has never said what it is";
  if (HasVirtualFunctions(gpu)) return "its virtual functions are offered in its place";
  if (!unit.partition && IsDivided(gpu, rules.policy))
    return "it is set to be partitioned, but has no partition, or that collector is disabled";
  return {};
}

/// A pod has to know what it gets, so only the commonest kind is offered. The vendors' plugins
/// would offer none, and one GPU's repartitioning would cost all the others.
template <typename KindOf>
void RequireAlike(std::vector<Allotment>& allotments, std::string_view resource, KindOf kind_of,
                  std::string_view hint, std::vector<std::string>& warnings) {
  const auto kind_in = [&](const Allotment& a) {
    return a.IsMade() && !a.renamed && a.resource == resource ? kind_of(a.unit) : "";
  };
  std::map<std::string, int> counts;
  for (const Allotment& allotment : allotments) ++counts[kind_in(allotment)];
  counts.erase("");
  if (counts.size() < 2) return;
  const std::string usual =
      std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })->first;
  for (Allotment& allotment : allotments) {
    const std::string kind = kind_in(allotment);
    if (kind.empty() || kind == usual) continue;
    allotment.why_not =
        fmt::format("it is {} where {} is {}; name it under kube.resources, or set {}", kind,
                    resource, usual, hint);
    warnings.push_back(
        fmt::format("{} is not offered: {}", Unit{allotment.unit.gpu}.Name(), allotment.why_not));
  }
}

void WarnOfUnmatched(const Node& node, const std::vector<SelectorRule>& list,
                     const config::DeviceFilter& pins, std::span<const Gpu> present,
                     std::vector<std::string>& warnings) {
  for (const SelectorRule& rule : list) {
    const Selector& selector = rule.selector;
    // One file serves nodes of every vendor.
    const bool absent_vendor =
        selector.vendor && std::ranges::count(node.gpus, *selector.vendor, &Gpu::vendor) == 0;
    const auto meant = [&](const Gpu& gpu) { return pins.MayName(selector, gpu, present); };
    if (!absent_vendor && std::ranges::none_of(present, meant) &&
        !CheckEachMatches({&selector, 1}, node.gpus))
      warnings.push_back(fmt::format("{}: {} matches no GPU", rule.place, Quoted(selector.text)));
  }
  std::ranges::move(pins.PinWarnings(present), std::back_inserter(warnings));
}

}  // namespace

std::string Rules::ExclusionOf(const Unit& unit) const {
  const bool parts_unknown =
      IsAbsent(unit.gpu->sample.readings[Metric::kPartitioningEnabled], Missing::kDisabled);
  for (const auto& [selector, place] : policy.exclude) {
    if (parts_unknown && selector.NamesPartition()) return place;
    const auto named_part = [&](const Partition& partition) {
      return unit.Overlaps({unit.gpu, &partition}) && MatchesUuid(selector, partition.uuid);
    };
    const auto named_card = [&](const Gpu& card) {
      return IsFunctionOf(*unit.gpu, card) && excluded.MayName(selector, card, present);
    };
    if (excluded.MayName(selector, *unit.gpu, present) ||
        std::ranges::any_of(present, named_card) ||
        std::ranges::any_of(unit.gpu->sample.partitions, named_part))
      return place;
  }
  return {};
}

config::FilterRules ExcludedBy(const config::KubePolicy& policy) {
  return {.exclude = policy.exclude};
}

config::FilterRules NamedBy(const config::KubePolicy& policy) {
  config::FilterRules filter;
  for (const Offering& offering : policy.resources) {
    std::ranges::copy_if(offering.gpus, std::back_inserter(filter.include),
                         [](const SelectorRule& rule) { return rule.selector.IsPositional(); });
    for (const auto& [rule, position] : offering.instances) filter.include.push_back(rule);
  }
  return filter;
}

std::vector<Allotment> Allot(const Node& node, const Rules& rules,
                             std::vector<std::string>& warnings) {
  const config::KubePolicy& policy = rules.policy;
  std::vector<Allotment> allotments;
  for (const Gpu& gpu : node.gpus) {
    const bool by_parts = IsDivided(gpu, policy) && !gpu.sample.partitions.empty();
    for (const Unit& unit : UnitsOf(gpu)) {
      if ((unit.partition != nullptr) == by_parts)
        allotments.push_back(
            {.unit = unit, .resource = UsualName(unit, policy), .why_not = Obstacle(unit, rules)});
    }
  }
  ApplyOfferings(allotments, rules);

  const auto mig_kind = [](const Unit& unit) -> std::string {
    if (unit.partition) return unit.partition->profile;
    return unit.gpu->vendor == Vendor::kNvidia && TroubleOf(*unit.gpu).empty() ? "whole" : "";
  };
  const auto amd_kind = [](const Unit& unit) {
    return std::string(AttributeOf(*unit.gpu, "partition_mode"));
  };
  if (MigStrategyOf(policy) == MigStrategy::kSingle)
    RequireAlike(allotments, kNvidiaGpu, mig_kind, "kube.mig_strategy to mixed", warnings);
  RequireAlike(allotments, kAmdGpu, amd_kind, "kube.amd_naming to mixed", warnings);

  if (node.gpus.empty()) return allotments;
  WarnOfUnmatched(node, policy.exclude, rules.excluded, rules.present, warnings);
  std::vector<SelectorRule> named;
  for (const Offering& offering : policy.resources)
    named.insert(named.end(), offering.gpus.begin(), offering.gpus.end());
  WarnOfUnmatched(node, named, rules.named, rules.present, warnings);
  return allotments;
}

MigStrategy MigStrategyOf(const config::KubePolicy& policy) {
  return policy.mig_strategy.value_or(MigStrategy::kMixed);
}

bool HasVirtualFunctions(const Gpu& gpu) {
  return gpu.sample.readings.IsSet(Metric::kVirtualFunctions);
}

}  // namespace gpuward::kube
