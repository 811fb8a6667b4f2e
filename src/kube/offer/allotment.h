// Which resource each GPU and partition belongs to, by the config alone.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/device_filter.h"
#include "kube/offer/unit.h"

namespace gpuward::kube {

/// The config's selectors, with their indices pinned.
struct Rules {
  /// The place of a rule that keeps it from pods, or may. Empty if there is none. A GPU that has an
  /// excluded partition is excluded as a whole, but its other partitions are not.
  std::string ExclusionOf(const Unit& unit) const;

  const config::KubePolicy& policy;
  const config::DeviceFilter& excluded;  ///< Has the pins of `exclude`.
  const config::DeviceFilter& named;     ///< Likewise of `resources`.
  std::span<const Gpu> present;
};

/// The filters whose pins those are.
config::FilterRules ExcludedBy(const config::KubePolicy& policy);
config::FilterRules NamedBy(const config::KubePolicy& policy);

struct Allotment {
  bool IsMade() const { return why_not.empty(); }

  Unit unit;
  std::string resource = {};
  int replicas = 1;
  int memory_factor = 1;  ///< Of Volcano's shares.
  bool one_per_container = false;
  bool renamed = false;  ///< By the entry that gave its replicas, or as Volcano or DRA has it.
  std::string why_not = {};
};

/// No two overlap. It warns of what the operator is unlikely to have meant.
std::vector<Allotment> Allot(const Node& node, const Rules& rules,
                             std::vector<std::string>& warnings);

config::MigStrategy MigStrategyOf(const config::KubePolicy& policy);

/// Whether it is a physical function whose virtual ones are the GPUs.
bool HasVirtualFunctions(const Gpu& gpu);

}  // namespace gpuward::kube
