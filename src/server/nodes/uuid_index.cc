#include "server/nodes/uuid_index.h"

#include <algorithm>

#include "model/card.h"

namespace gpuward::server {

std::vector<std::string_view> UniqueUuidsOf(const NodeSummary& summary) {
  std::vector<std::string_view> uuids;
  uuids.reserve(summary.gpus.size());
  for (const GpuSummary& gpu : summary.gpus) {
    if (IsPresent(gpu.index, gpu.health) && !IsMadeUpUuid(gpu.identity.uuid))
      uuids.emplace_back(gpu.identity.uuid);
  }
  return uuids;
}

void UuidIndex::Update(const std::string& node, std::span<const std::string_view> before,
                       std::span<const std::string_view> after) {
  if (std::ranges::equal(before, after)) return;
  for (const std::string_view uuid : before) Remove(node, uuid);
  for (const std::string_view uuid : after) Add(node, uuid);
}

void UuidIndex::Add(const std::string& node, std::string_view uuid) {
  if (const auto shared = shared_.find(uuid); shared != shared_.end()) {
    shared->second.insert(node);
    return;
  }
  const auto single = single_.emplace(uuid, node).first;
  if (single->second == node) return;
  shared_[single->first] = {single->second, node};
  single_.erase(single);
}

void UuidIndex::Remove(const std::string& node, std::string_view uuid) {
  if (const auto shared = shared_.find(uuid); shared != shared_.end()) {
    shared->second.erase(node);
    if (shared->second.size() > 1) return;
    single_[shared->first] = *shared->second.begin();
    shared_.erase(shared);
  } else if (const auto single = single_.find(uuid);
             single != single_.end() && single->second == node) {
    single_.erase(single);
  }
}

}  // namespace gpuward::server
