#include "kube/planning/assign_resources.h"

#include <algorithm>
#include <map>

#include "base/text/strings.h"
#include "kube/vendors/vendor_support.h"

namespace gpuward::kube {
namespace {

using config::ResourceRule;
using config::SelectorRule;

bool IsOfferedAsPartitions(const Gpu& gpu, const config::KubePolicy& policy) {
  if (!SupportFor(gpu.vendor).offers_partitions(policy)) return false;
  const std::string_view mode = AttributeOf(gpu, "partition_mode");
  return !gpu.sample.partitions.empty() ||
         gpu.sample.readings.IsSet(Metric::kPartitioningEnabled) ||
         (mode.contains("px") && !mode.starts_with("spx"));
}

enum class Match { kNo, kMaybe, kYes };

Match MatchOf(const SelectorRule& rule, const DeviceRef& device, const OfferRules& rules) {
  const Selector& selector = rule.selector;
  if (selector.NamesPartition())
    return device.partition && MatchesUuid(selector, device.Uuid()) ? Match::kYes : Match::kNo;
  if (rules.named.Selects(selector, *device.gpu)) return Match::kYes;
  return rules.named.MaySelect(selector, *device.gpu, rules.present) ? Match::kMaybe : Match::kNo;
}

Match MatchOf(const ResourceRule& offering, const ResourceAssignment& assignment,
              const OfferRules& rules) {
  const DeviceRef& device = assignment.device;
  if (!offering.from.empty() && offering.from != assignment.resource) return Match::kNo;
  if (!offering.profile.empty() &&
      !(device.partition && GlobMatches(offering.profile, device.partition->profile)))
    return Match::kNo;
  Match best = offering.gpus.empty() && offering.instances.empty() ? Match::kYes : Match::kNo;
  for (const SelectorRule& rule : offering.gpus)
    best = std::max(best, MatchOf(rule, device, rules));
  for (const auto& [rule, position] : offering.instances) {
    if (device.partition && device.partition - device.gpu->sample.partitions.data() == position)
      best = std::max(best, MatchOf(rule, device, rules));
  }
  return best;
}

/// `taken` counts the devices that each entry of `kube.resources` has matched so far.
void ApplyFirstOffering(ResourceAssignment& assignment, const OfferRules& rules,
                        std::map<const ResourceRule*, int>& taken) {
  for (const ResourceRule& offering : rules.policy.resources) {
    const Match match = MatchOf(offering, assignment, rules);
    if (match == Match::kNo || (offering.first && taken[&offering] >= offering.first)) continue;
    ++taken[&offering];
    if (match == Match::kMaybe)
      assignment.why_not_offered =
          offering.place + " has an index that is not resolved yet, and may refer to this GPU";
    assignment.renamed = !offering.name.empty() && offering.name != assignment.resource;
    if (assignment.renamed) assignment.resource = offering.name;
    assignment.replicas = offering.replicas;
    assignment.one_per_container = offering.one_per_container;
    return;
  }
  const DeviceRef& device = assignment.device;
  const bool is_vgpu = rules.policy.volcano.enabled &&
                       SupportFor(device.gpu->vendor).has_volcano_vgpus &&
                       device.gpu->sample.partitions.empty();
  if (!is_vgpu && !rules.policy.dra) return;
  assignment.resource = is_vgpu ? kVolcanoResource : kDraResource;
  assignment.renamed = true;
  if (is_vgpu) assignment.memory_factor = rules.policy.volcano.memory_factor;
}

void ApplyOfferings(std::vector<ResourceAssignment>& assignments, const OfferRules& rules) {
  // A limit such as "the first two" counts in the order of PCI addresses, so that it means the same
  // GPUs when one GPU vanishes and is listed last.
  std::multimap<std::string_view, ResourceAssignment*> by_slot;
  for (ResourceAssignment& assignment : assignments) {
    if (assignment.IsAssigned())
      by_slot.emplace(assignment.device.gpu->identity.pci_address, &assignment);
  }
  std::map<const ResourceRule*, int> taken;
  for (const auto& [slot, assignment] : by_slot) {
    ApplyFirstOffering(*assignment, rules, taken);
    if (assignment->IsAssigned() && assignment->resource.empty())
      assignment->why_not_offered =
          "the device has no default resource name; give it one under kube.resources";
  }
}

std::string WhyNotOfferable(const DeviceRef& device, const OfferRules& rules) {
  const Gpu& gpu = *device.gpu;
  if (const std::string place = rules.ExclusionOf(device); !place.empty())
    return "excluded by " + place;
  if (gpu.identity.uuid.starts_with(kUnidentifiedPrefix))
    return "the GPU has never reported its identity";
  if (HasVirtualFunctions(gpu)) return "the GPU's virtual functions are offered in its place";
  if (!device.partition && IsOfferedAsPartitions(gpu, rules.policy))
    return "the GPU is in a partitioned mode, but it has no partitions or their collector is "
           "disabled";
  return {};
}

/// A pod has to know what it gets, so only the most common kind of device is offered. The vendors'
/// plugins would offer none, and then repartitioning one GPU would withdraw all the others.
void RequireAlike(std::vector<ResourceAssignment>& assignments, Vendor vendor,
                  const UniformResource& resource, std::vector<std::string>& warnings) {
  const auto kind_in = [&](const ResourceAssignment& a) {
    const bool is_member = a.IsAssigned() && !a.renamed && a.resource == resource.name;
    return is_member && a.device.gpu->vendor == vendor ? resource.kind_of(a.device) : "";
  };
  std::map<std::string, int> counts;
  for (const ResourceAssignment& assignment : assignments) ++counts[kind_in(assignment)];
  counts.erase("");
  if (counts.size() < 2) return;
  const std::string most_common =
      std::ranges::max_element(counts, {}, [](const auto& count) { return count.second; })->first;
  for (ResourceAssignment& assignment : assignments) {
    const std::string kind = kind_in(assignment);
    if (kind.empty() || kind == most_common) continue;
    assignment.why_not_offered = fmt::format(
        "the device is {}, but the other devices of {} are {}; name it under kube.resources, or "
        "set {}",
        kind, resource.name, most_common, resource.hint);
    warnings.push_back(fmt::format("{} is not offered: {}", NameInMessages({assignment.device.gpu}),
                                   assignment.why_not_offered));
  }
}

void WarnOfUnmatched(const Node& node, const std::vector<SelectorRule>& list,
                     const config::DeviceFilter& pins, std::span<const Gpu> present,
                     std::vector<std::string>& warnings) {
  for (const SelectorRule& rule : list) {
    const Selector& selector = rule.selector;
    // One config file may serve nodes of every vendor.
    const bool absent_vendor =
        selector.vendor && std::ranges::count(node.gpus, *selector.vendor, &Gpu::vendor) == 0;
    const auto may_match = [&](const Gpu& gpu) { return pins.MaySelect(selector, gpu, present); };
    if (!absent_vendor && std::ranges::none_of(present, may_match) &&
        !CheckEachMatches({&selector, 1}, node.gpus))
      warnings.push_back(fmt::format("{}: {} matches no GPU", rule.place, Quoted(selector.text)));
  }
  std::ranges::move(pins.PinWarnings(present), std::back_inserter(warnings));
}

}  // namespace

std::vector<ResourceAssignment> AssignResources(const Node& node, const OfferRules& rules,
                                                std::vector<std::string>& warnings) {
  const config::KubePolicy& policy = rules.policy;
  std::vector<ResourceAssignment> assignments;
  for (const Gpu& gpu : node.gpus) {
    const bool by_partitions = IsOfferedAsPartitions(gpu, policy) && !gpu.sample.partitions.empty();
    for (const DeviceRef& device : PartitionsAndGpu(gpu)) {
      if ((device.partition != nullptr) == by_partitions)
        assignments.push_back({.device = device,
                               .resource = SupportFor(gpu.vendor).default_resource(device, policy),
                               .why_not_offered = WhyNotOfferable(device, rules)});
    }
  }
  ApplyOfferings(assignments, rules);
  for (const Vendor vendor : kAllValues<Vendor>) {
    if (const auto uniform = SupportFor(vendor).uniform_resource(policy))
      RequireAlike(assignments, vendor, *uniform, warnings);
  }

  if (node.gpus.empty()) return assignments;
  WarnOfUnmatched(node, policy.exclude, rules.excluded, rules.present, warnings);
  std::vector<SelectorRule> named;
  for (const ResourceRule& offering : policy.resources)
    named.insert(named.end(), offering.gpus.begin(), offering.gpus.end());
  WarnOfUnmatched(node, named, rules.named, rules.present, warnings);
  return assignments;
}

NodeLabels LabelsOf(const Node& node, std::span<const ResourceAssignment> assignments,
                    const DeviceFilesByUuid& files_by_uuid, const config::KubePolicy& policy) {
  std::map<Vendor, AssignmentGroup> by_vendor;
  for (const ResourceAssignment& assignment : assignments) {
    if (assignment.IsAssigned()) by_vendor[assignment.device.gpu->vendor].push_back(&assignment);
  }
  LabelWriter labels;
  for (const auto& [vendor, group] : by_vendor) {
    SupportFor(vendor).add_labels(labels, group,
                                  {DriverVersionOf(node, vendor), files_by_uuid, policy});
    if (!node.simulation.empty()) labels.Set("gpuward.io/simulated", true);
  }
  return std::move(labels).Finish();
}

}  // namespace gpuward::kube
