// Taking a node out of a scheduler's service, and putting it back.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "model/node.h"

namespace gpuward::cli {

/// Why the node should take no jobs, given the mildest health that counts. Empty if it should.
std::string DrainReason(const Node& node, Health least);

enum class DrainStep { kNothing, kDrain, kResume };

/// From sinfo's lines of "state|reason", or none if it gave none. A node that somebody else took
/// out of service is left to them.
std::optional<DrainStep> NextStep(std::string_view sinfo, std::string_view our_reason);

/// Drains the node with the reason, or with none ends a drain of ours.
Result<> TellSlurm(const std::string& node, const std::string& reason);

/// TORQUE keeps a node down only for as long as its check prints an error. So where no `reason` is
/// known, the last one is printed again, from `memory`, a file.
Result<> TellTorque(const std::string& memory, const std::optional<std::string>& reason);

}  // namespace gpuward::cli
