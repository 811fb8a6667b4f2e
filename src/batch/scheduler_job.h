// What a scheduler tells its hook about a job.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/commands/commands.h"
#include "host/users.h"
#include "model/node.h"
#include "usage/job.h"

namespace gpuward::cli {

struct Ticket {
  JobKind kind;
  std::string id;
  std::string name;
  std::string alias;
  User user;
  std::string directory;  ///< Where its report goes.
};

/// From TORQUE's arguments if there are any, or else from Slurm's variables.
Result<Ticket> ReadTicket(const BatchOptions& options);

/// False only if it is sure that the job has no GPU here.
bool MayHaveGpus(const Ticket& ticket, const BatchOptions& options);

/// The UUIDs of its GPUs and partitions on this node. One that cannot be told is warned about.
Result<std::vector<std::string>> DevicesOfJob(const Ticket& ticket, const BatchOptions& options,
                                              const Node& node, const std::string& proc_root);

/// The indices that the text of TORQUE's GPU file gives to a host.
Result<std::vector<int>> TorqueIndices(std::string_view text, std::string_view host);

/// The compute mode that the job is to have. Empty to leave it as it is.
std::string ModeFor(const Ticket& ticket, const BatchOptions& options);

std::string PbsHome(const BatchOptions& options);

/// Slurm's name for this node.
std::string SlurmNodeName(const Node& node);

}  // namespace gpuward::cli
