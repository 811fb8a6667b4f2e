// Drains a node in Slurm and resumes it, by running sinfo and scontrol.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"

namespace gpuward::batch {

enum class DrainStep { kNothing, kDrain, kResume };

/// Decides what to do, given sinfo's lines of "state|reason". An empty `our_reason` means that the
/// node is healthy. A node that somebody else took out of service is never changed. Returns nothing
/// if sinfo printed no such line.
std::optional<DrainStep> NextDrainStep(std::string_view sinfo, std::string_view our_reason);

/// Drains the node with `reason`, or ends gpuward's own drain if `reason` is empty. Returns a
/// description of the change, which is empty if nothing had to change.
Result<std::string> UpdateSlurmDrain(const std::string& node, const std::string& reason);

}  // namespace gpuward::batch
