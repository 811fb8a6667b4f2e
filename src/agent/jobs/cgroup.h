// Whom a process works for, by the names that schedulers and container runtimes give to cgroups.
#pragma once

#include <string_view>
#include <vector>

#include "model/gpu.h"

namespace gpuward::agent {

/// From the text of /proc/PID/cgroup, of v1, v2 or both: a scheduler's job, if any, and then the
/// innermost pod or container, if any. From Slurm 26.05 on, a job's ID here is its SLUID.
std::vector<Owner> OwnersInCgroups(std::string_view text);

}  // namespace gpuward::agent
