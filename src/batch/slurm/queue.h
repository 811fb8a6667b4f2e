// Asks Slurm's squeue about one job. These are pure functions, and the caller runs the program.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gpuward::batch {

/// A job that has been started, and has not begun to end.
struct QueuedJob {
  /// The name by which scancel cancels this job and no other. The plain ID will not do, because one
  /// task of each job array has the ID that also stands for the whole array.
  std::string exact_id;
  std::string account;
  bool is_running;   ///< It is false if the job is suspended or stopped.
  bool spans_nodes;  ///< The job has several nodes, or is part of a heterogeneous job.
};

std::vector<std::string> SqueueArguments(const std::string& id);

/// Finds the job in what squeue prints for `SqueueArguments`.
std::optional<QueuedJob> FindQueuedJob(std::string_view output, std::string_view id);

}  // namespace gpuward::batch
