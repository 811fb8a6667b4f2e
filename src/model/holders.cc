#include "model/holders.h"

#include <utility>

namespace gpuward {

HoldersByUuid HoldersIn(const NodeSummary& summary) {
  HoldersByUuid holders;
  for (const GpuSummary& gpu : summary.gpus) {
    if (HasDetails(gpu)) holders[gpu.identity.uuid] = gpu.holders;
  }
  return holders;
}

std::vector<GpuHolder> WithoutUserNames(std::vector<GpuHolder> holders) {
  std::vector<GpuHolder> merged;
  for (GpuHolder& holder : holders) {
    holder.user.clear();
    if (std::ranges::count(merged, holder) == 0) merged.push_back(std::move(holder));
  }
  return merged;
}

void RemoveUserNames(NodeSummary& summary) {
  for (GpuSummary& gpu : summary.gpus) gpu.holders = WithoutUserNames(std::move(gpu.holders));
}

}  // namespace gpuward
