// Exports how much of each GPU its owners use, as the `gpuward_owner_*` families. An owner is a
// scheduler's job, a pod or a container.
#pragma once

#include "export/metric_sink.h"
#include "model/device_ref.h"
#include "model/node.h"

namespace gpuward::exporter {

/// The limit on the owners exported for one GPU, in addition to the pods that have a claim on it.
/// `WriteOwners` adds up any further owners as one owner of the kind `other`.
inline constexpr std::size_t kMaxOwners = 32;

/// Returns the jobs and pods that have a claim on the device, or a process on it. For a partition,
/// the whole GPU instance counts. Each container of a pod is listed once, and only if the pod's
/// name is known.
std::vector<Owner> JobsAndPodsOn(DeviceRef device);

/// Writes the `gpuward_owner_*` families. Each process is counted only for its first owner, so that
/// no sum counts the process twice. No label names a process or a user.
void WriteOwners(MetricSink& out, const Node& node);

}  // namespace gpuward::exporter
