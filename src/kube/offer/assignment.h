// The resource that the config gives to a device, and the rules that decide it. These are plain
// values.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "config/device_filter.h"
#include "kube/offer/devices.h"

namespace gpuward::kube {

/// The `kube` section of the config, with the GPU indices in its selectors pinned to UUIDs. A pin
/// records which GPU an index meant, so that a rule stays with that GPU when the GPUs are
/// renumbered.
struct OfferRules {
  /// Returns the place in the config of a rule that excludes the device, or might exclude it.
  /// Returns an empty string if there is no such rule. A GPU that has an excluded partition cannot
  /// be offered whole, but its other partitions can be offered.
  std::string ExclusionOf(const DeviceRef& device) const;

  const config::KubePolicy& policy;
  const config::DeviceFilter& excluded;  ///< It has the pins of `kube.exclude`.
  const config::DeviceFilter& named;     ///< It has the pins of `kube.resources`.
  std::span<const Gpu> present;
};

/// These return the selectors that the filters `OfferRules::excluded` and `OfferRules::named` pin.
config::FilterRules ExcludedBy(const config::KubePolicy& policy);
config::FilterRules NamedBy(const config::KubePolicy& policy);

/// The resource and the number of replicas that the config gives to one device.
struct ResourceAssignment {
  bool IsAssigned() const { return why_not_offered.empty(); }

  DeviceRef device;
  std::string resource = {};
  int replicas = 1;
  int memory_factor = 1;  ///< The MiB in one unit of Volcano's vgpu-memory.
  bool one_per_container = false;
  /// Whether `resource` differs from the vendor's default name, because of an entry of
  /// `kube.resources` or because Volcano or DRA hands the device out.
  bool renamed = false;
  std::string why_not_offered = {};
};

}  // namespace gpuward::kube
