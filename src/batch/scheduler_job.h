// What Slurm or TORQUE tells a hook about the job that is starting or ending.
#pragma once

#include <string>
#include <vector>

#include "base/error.h"
#include "batch/hook_options.h"
#include "host/users.h"
#include "model/node.h"
#include "usage/job.h"

namespace gpuward::batch {

/// A job as its scheduler describes it.
struct SchedulerJob {
  JobKind kind;
  std::string id;
  std::string name;
  std::string alias;  ///< Slurm's second ID for the job (its SLUID), if there is one.
  User user;
  std::string directory;  ///< The default place for the job's report.
  JobLabels labels;       ///< They are valid only in a prolog.
};

/// The GPUs and partitions that the scheduler gave to a job on this node.
struct JobDevices {
  std::vector<std::string> uuids;
  std::vector<std::string> warnings;  ///< One for each device that could not be identified.
};

/// Reads TORQUE's arguments if there are any, and otherwise Slurm's environment variables. The name
/// and the labels are cut to the length that the agent accepts.
Result<SchedulerJob> ReadSchedulerJob(const HookOptions& options);

/// Returns false only if the job certainly has no GPU on this node.
bool MayHaveGpus(const SchedulerJob& job, const HookOptions& options);

Result<JobDevices> DevicesOfJob(const SchedulerJob& job, const HookOptions& options,
                                const Node& node, const std::string& proc_root);

/// Returns those of the job's `devices` that the scheduler has also given, or may also give, to
/// other jobs. This needs no agent.
std::vector<std::string> SharedDevices(const SchedulerJob& job, const HookOptions& options,
                                       const Node& node, std::vector<std::string> devices);

/// Returns the compute mode for the job's GPUs, or an empty string to leave the mode unchanged.
std::string ComputeModeFor(const SchedulerJob& job, const HookOptions& options);

}  // namespace gpuward::batch
