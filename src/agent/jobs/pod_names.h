// A cgroup gives only a pod's UID. The names of kubelet's log files give the rest.
#pragma once

#include <string>

#include "model/gpu.h"

namespace gpuward::agent {

/// `logs` is the host's /var/log. What cannot be found stays empty. A container that turns out to
/// be a pod's becomes that pod: not every kubelet puts the UID in the cgroup.
void NamePod(const std::string& logs, Owner& owner);

}  // namespace gpuward::agent
