// Tells what the batch schedulers' daemons on this machine show. Any thread may call these
// functions.
#pragma once

#include <optional>
#include <string>

#include "model/drain.h"

namespace gpuward::agent {

/// Looks for slurmd and pbs_mom among root's processes in the caller's own PID namespace. A login
/// node has the schedulers' commands too, and a daemon in a container belongs to another node.
Scheduler FindBatchScheduler(const std::string& proc_root);

/// Returns the directory in which the running pbs_mom keeps its jobs, or an empty string.
std::string FindTorqueJobsDirectory(const std::string& proc_root);

/// Returns whether pbs_mom has any job, with or without GPUs, or no value if `directory` cannot be
/// read.
std::optional<bool> HasTorqueJobs(const std::string& directory);

}  // namespace gpuward::agent
