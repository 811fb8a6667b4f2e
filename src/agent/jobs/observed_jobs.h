// Finds the jobs that no hook announces: pods, and the jobs of PBS Pro. These are pure functions.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "model/node.h"
#include "usage/job.h"

namespace gpuward::agent {

/// Returns the workload that owns a pod, or an empty string if it is not known.
using WorkloadOfPod = std::function<std::string(const Owner& pod)>;

/// Returns the pod that the process runs in, or null.
const Owner* PodOf(const Process& process);

/// Returns the ID of the job that stands for a pod: "NAMESPACE/NAME", or the pod's UID if its name
/// is not known.
std::string JobIdOfPod(const Owner& pod);

/// Returns the identity and the devices of each such job that holds a device at this moment. A job
/// holds the devices that are claimed for it, and each unclaimed device on which it has a process.
std::vector<Job> ObserveJobs(const Node& node, const WorkloadOfPod& workload_of);

}  // namespace gpuward::agent
