// Finds a pod's name, namespace and container name. A cgroup has only the pod's UID, but the names
// of kubelet's log files have all three.
#pragma once

#include <string>

#include "model/gpu.h"

namespace gpuward::agent {

/// Fills in the names of `owner`. `logs` is the host's /var/log. A name that cannot be found stays
/// empty. If a container turns out to belong to a pod, `owner` becomes that pod, because not every
/// kubelet puts the pod's UID in the cgroup.
void NamePod(const std::string& logs, Owner& owner);

}  // namespace gpuward::agent
