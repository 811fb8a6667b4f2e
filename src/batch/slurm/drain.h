// Reads a node's state in Slurm with sinfo, and drains and resumes the node with scontrol.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "model/drain.h"

namespace gpuward::batch {

/// Where Slurm's programs are looked for after PATH. Slurm runs its hooks without a PATH.
inline constexpr std::string_view kSlurmDirectories = "/usr/bin:/usr/local/bin:/opt/slurm/bin";

/// What Slurm says about one node.
struct SlurmNodeState {
  SchedulerState state = SchedulerState::kUnknown;
  std::string reason = {};  ///< It is empty while the node is in service.
  bool has_jobs = false;
};

/// Returns the command whose output `ParseSlurmNodeState` reads.
std::vector<std::string> NodeStateCommand(const std::string& node);
Result<SlurmNodeState> ParseSlurmNodeState(std::string_view sinfo, const std::string& node);

/// Whether Slurm has to be told of `our_reason`, which is empty if the node should be in service. A
/// node that somebody else took out of service is never changed.
bool NeedsUpdate(const SlurmNodeState& present, std::string_view our_reason);

/// Returns the command that drains the node with `reason`, or lifts its drain if that is empty.
std::vector<std::string> UpdateCommand(const std::string& node, const std::string& reason);

/// Runs one of these commands, and returns its output. It blocks.
Result<std::string> RunSlurmCommand(std::vector<std::string> command);

}  // namespace gpuward::batch
