// Tells which batch scheduler runs jobs on this machine. Any thread may call it.
#pragma once

#include <string>

#include "model/drain.h"

namespace gpuward::agent {

/// Looks for slurmd and pbs_mom among root's processes in the caller's own PID namespace. A login
/// node has the schedulers' commands too, and a daemon in a container belongs to another node.
Scheduler FindBatchScheduler(const std::string& proc_root);

}  // namespace gpuward::agent
