// The gpuward_owner_* families.
#pragma once

#include "agent/metrics/exposition.h"
#include "model/node.h"

namespace gpuward::agent {

/// Of one GPU, in any dialect. Those past it are added up as one of the kind `other`.
inline constexpr std::size_t kMostOwners = 32;

/// Each process counts once, for its first owner, so that no sum counts it twice. No label names a
/// process or a user.
void WriteOwners(Exposition& out, const Node& node);

}  // namespace gpuward::agent
