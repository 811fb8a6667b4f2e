// Builds a plan's offer from the resource assignments and the files that were found on the host.
#pragma once

#include <set>
#include <span>
#include <string>

#include "kube/host/device_files.h"
#include "kube/offer/node_plan.h"
#include "kube/offer/reoffer_guard.h"
#include "kube/plugin/vendor_plugins.h"

namespace gpuward::kube {

/// Fills in `plan`. A builder must not outlive anything that it refers to.
struct OfferBuilder {
  /// Adds each assigned device to its extended resource, to Volcano's resources or to the DRA
  /// devices. It leaves out the devices that `guard` withholds.
  void AddGpus(std::span<const ResourceAssignment> assignments, ReofferGuard& guard,
               std::chrono::nanoseconds now);

  /// Adds the monitoring resources, which give a container the device files of many GPUs without
  /// reserving those GPUs. It skips a vendor whose own plugin is running. `held` names the
  /// resources that pods hold. This function and `AddTelemetry` keep a held resource after the last
  /// GPU has gone, because a restart of kubelet would otherwise fail those pods.
  void AddMonitoring(const OfferRules& rules, const VendorPlugins& vendor_plugins,
                     const std::set<std::string_view>& held);
  /// Adds the resource that mounts the agent's public snapshots in a container.
  void AddTelemetry(const std::string& public_directory, const std::set<std::string_view>& held);

  const Node& node;
  const config::KubePolicy& policy;
  const HostFilesystem& host;
  const DeviceFilesByUuid& files_by_uuid;
  const PodAllocations& allocations;
  /// The qualified CDI names whose specs have been written.
  const std::set<std::string>& in_cdi;
  /// Why the GPUs' health is unknown. It is empty while the agent reports.
  std::string why_health_unknown;
  NodePlan& plan;
};

}  // namespace gpuward::kube
