// Decides from the config which resource each device belongs to, and which labels the node gets for
// those devices. These are pure functions.
#pragma once

#include "kube/host/device_files.h"
#include "kube/offer/assignment.h"
#include "kube/offer/node_plan.h"

namespace gpuward::kube {

/// Returns an assignment for each GPU, or for each partition of a GPU that is offered in parts. It
/// adds warnings about config entries that are unlikely to do what the administrator meant.
std::vector<ResourceAssignment> AssignResources(const Node& node, const OfferRules& rules,
                                                std::vector<std::string>& warnings);

/// Describes the assigned devices, under the label names that the vendors' own labellers use.
/// Kubernetes accepts every name and value that is returned.
NodeLabels LabelsOf(const Node& node, std::span<const ResourceAssignment> assignments,
                    const DeviceFilesByUuid& files_by_uuid, const config::KubePolicy& policy);

}  // namespace gpuward::kube
