#include "server/nodes/uuid_index.h"

#include <algorithm>

namespace gpuward::server {
namespace {

/// For a card without a UUID, the probe builds "GPU-PCIID-0000-0000-ADDRESS", which is the same for
/// that slot in every node of the same make.
bool IsMadeUp(std::string_view uuid) {
  constexpr std::size_t kEndOfPciId = 12;
  return uuid.starts_with(kUnidentifiedPrefix) || uuid.find("-0000-0000-") == kEndOfPciId;
}

}  // namespace

std::vector<std::string_view> UniqueUuidsOf(const NodeSummary& summary) {
  std::vector<std::string_view> uuids;
  uuids.reserve(summary.gpus.size());
  for (const GpuSummary& gpu : summary.gpus) {
    if (gpu.index && gpu.health < Health::kUnresponsive && !IsMadeUp(gpu.identity.uuid))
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
