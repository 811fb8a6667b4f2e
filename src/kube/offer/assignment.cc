#include "kube/offer/assignment.h"

#include <algorithm>

namespace gpuward::kube {

std::string OfferRules::ExclusionOf(const DeviceRef& device) const {
  const bool parts_unknown =
      IsAbsent(device.gpu->sample.readings[Metric::kPartitioningEnabled], Missing::kDisabled);
  for (const auto& [selector, place] : policy.exclude) {
    if (parts_unknown && selector.NamesPartition()) return place;
    const auto named_part = [&](const Partition& partition) {
      return DevicesOverlap(device, {device.gpu, &partition}) &&
             MatchesUuid(selector, partition.uuid);
    };
    const auto named_card = [&](const Gpu& card) {
      return IsFunctionOf(*device.gpu, card) && excluded.MaySelect(selector, card, present);
    };
    if (excluded.MaySelect(selector, *device.gpu, present) ||
        std::ranges::any_of(present, named_card) ||
        std::ranges::any_of(device.gpu->sample.partitions, named_part))
      return place;
  }
  return {};
}

config::FilterRules ExcludedBy(const config::KubePolicy& policy) {
  return {.exclude = policy.exclude};
}

config::FilterRules NamedBy(const config::KubePolicy& policy) {
  config::FilterRules filter;
  for (const config::ResourceRule& offering : policy.resources) {
    std::ranges::copy_if(
        offering.gpus, std::back_inserter(filter.include),
        [](const config::SelectorRule& rule) { return rule.selector.IsPositional(); });
    for (const auto& [rule, position] : offering.instances) filter.include.push_back(rule);
  }
  return filter;
}

}  // namespace gpuward::kube
