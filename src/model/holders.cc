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

void RemoveUserNames(NodeSummary& summary) {
  for (GpuSummary& gpu : summary.gpus) {
    for (GpuHolder& holder : std::exchange(gpu.holders, {})) {
      holder.user.clear();
      if (std::ranges::count(gpu.holders, holder) == 0) gpu.holders.push_back(std::move(holder));
    }
  }
}

}  // namespace gpuward
