// Finds the job, pod or container that a process belongs to, from the names that schedulers and
// container runtimes give to cgroups.
#pragma once

#include <string_view>
#include <vector>

#include "model/gpu.h"

namespace gpuward::agent {

/// Parses /proc/PID/cgroup, of cgroups v1, v2 or both. Returns the scheduler's job, if there is
/// one, followed by the innermost pod or container, if there is one. From Slurm 26.05 on, the ID of
/// a job in the result is its SLUID (Slurm's unique ID in text form), and not its job number.
std::vector<Owner> OwnersInCgroups(std::string_view text);

/// Whether `id`, from one of PBS Pro's cgroups, may stand for the job `full_id`. With cgroups v2,
/// that ID is only a job number and perhaps a numeric suffix, so it fits every job of an array.
bool MayAbbreviatePbsJobId(std::string_view id, std::string_view full_id);

}  // namespace gpuward::agent
