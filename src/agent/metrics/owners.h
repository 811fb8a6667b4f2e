// The gpuward_owner_* families.
#pragma once

#include "agent/metrics/exposition.h"
#include "model/node.h"

namespace gpuward::agent {

/// Of one GPU, in any dialect, besides the pods that kubelet has given it to. Those past it are
/// added up as one of the kind `other`.
inline constexpr std::size_t kMaxOwners = 32;

/// Those that were given the GPU, and those that have a process on it. With a `partition`, only
/// those on its GPU instance. Each pod's container counts once, and only if it has a name.
std::vector<Owner> JobsAndPodsOn(const Gpu& gpu, const Partition* partition = nullptr);

/// Each process counts once, for its first owner, so that no sum counts it twice. No label names a
/// process or a user.
void WriteOwners(Exposition& out, const Node& node);

}  // namespace gpuward::agent
