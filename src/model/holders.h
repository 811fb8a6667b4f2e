// The limits and rules for the holders of GPUs that a node reports to its fleet's server.
#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "model/fleet.h"

namespace gpuward {

inline constexpr std::size_t kMaxHoldersOfGpu = 32;
inline constexpr std::size_t kMaxHoldersInReport = 256;
inline constexpr std::size_t kMaxHolderTextBytes = 256;

/// Has an entry, which may be an empty list, for each GPU whose holders are known.
using HoldersByUuid = std::map<std::string, std::vector<GpuHolder>>;

/// Whether the summary comes from an agent that reports holders, the VBIOS and links. The summary
/// of a GPU that is missing, or whose node is not connected, has none of those.
inline bool HasDetails(const GpuSummary& gpu) {
  return gpu.values.size() >
         static_cast<std::size_t>(std::ranges::find(kSummaryMetrics, Metric::kPcieMaxGeneration) -
                                  kSummaryMetrics.begin());
}

HoldersByUuid HoldersIn(const NodeSummary& summary);

/// Removes the users' names, and merges the holders that only those names told apart.
std::vector<GpuHolder> WithoutUserNames(std::vector<GpuHolder> holders);
/// Does the same to the holders of every GPU.
void RemoveUserNames(NodeSummary& summary);

}  // namespace gpuward
