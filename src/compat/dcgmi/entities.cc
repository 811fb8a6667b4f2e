#include "compat/dcgmi/entities.h"

#include <algorithm>

#include "base/text/strings.h"
#include "model/selector.h"

namespace gpuward::compat::dcgmi {
namespace {

/// DCGM reserves as many instance IDs for each GPU as the GPU has MIG slices.
int InstanceIdsPerGpu(const Node& node) {
  int slices = 0;
  for (const Gpu& gpu : node.gpus) {
    for (const Partition& partition : gpu.sample.partitions)
      slices = std::max(slices, partition.gpu_slices);
  }
  return slices > 0 ? slices : 7;
}

std::vector<ResolvedEntity> EntitiesOf(const Node& node) {
  const int stride = InstanceIdsPerGpu(node);
  std::vector<ResolvedEntity> all;
  for (const Gpu& gpu : node.gpus) {
    all.push_back({{&gpu}, gpu.identity.uuid, gpu.index});
    if (TraitsOf(gpu.vendor).partitioning != Partitioning::kMig || !gpu.index) continue;
    int id = *gpu.index * stride;
    for (const Partition& partition : gpu.sample.partitions) {
      if (!SharesInstanceWithEarlier(gpu, partition))
        all.push_back({{&gpu, &partition}, partition.uuid, id++});
    }
  }
  return all;
}

/// Splits a list at the commas that are not inside braces.
std::vector<std::string> ItemsOf(std::string_view list) {
  std::vector<std::string> items;
  bool open = false;
  for (const std::string_view piece : Split(list, ',')) {
    (open ? items.back().append(",") : items.emplace_back()).append(Trim(piece));
    open = items.back().contains('{') && !items.back().contains('}');
  }
  return items;
}

/// Returns whether a pattern such as "*", "2" or "{0,2-3}" includes the number.
bool PatternIncludes(std::string_view pattern, std::optional<int> number) {
  if (pattern == "*") return true;
  if (pattern.starts_with('{') && pattern.ends_with('}'))
    pattern = pattern.substr(1, pattern.size() - 2);
  return number && std::ranges::any_of(Split(pattern, ','), [&](std::string_view range) {
           const std::size_t dash = range.find('-');
           const auto first = ParseInteger(range.substr(0, dash));
           const auto last = ParseInteger(range.substr(dash + 1));
           return first && last && *first <= *number && *number <= *last;
         });
}

bool HasUuid(std::string_view item, std::string_view uuid) {
  const auto selectors = ParseSelectors(item);
  return selectors && selectors->size() == 1 && selectors->front().by == Selector::By::kUuid &&
         MatchesUuid(selectors->front(), uuid);
}

bool MatchesItem(std::string_view item, const ResolvedEntity& entity) {
  if (const std::size_t slash = item.find('/'); slash != std::string_view::npos) {
    const std::string_view gpu = item.substr(0, slash);
    return entity.partition != nullptr &&
           PatternIncludes(item.substr(slash + 1), entity.partition->gpu_instance) &&
           (PatternIncludes(gpu, entity.gpu->index) || HasUuid(gpu, entity.gpu->identity.uuid));
  }
  if (HasUuid(item, entity.uuid)) return true;
  const std::size_t colon = item.find(':');
  const std::string kind = colon == std::string_view::npos ? "gpu" : Lower(item.substr(0, colon));
  const bool of_kind =
      entity.partition ? kind == "instance" || kind == "i" : kind == "gpu" || kind == "g";
  return of_kind && PatternIncludes(item.substr(colon + 1), entity.id);
}

}  // namespace

std::string ResolvedEntity::Name() const {
  return id ? fmt::format("{} {}", partition ? "GPU_I" : "GPU", *id) : uuid;
}

std::vector<std::string> AllGpus(const Node& node) {
  std::vector<std::string> uuids;
  uuids.reserve(node.gpus.size());
  for (const Gpu& gpu : node.gpus) uuids.push_back(gpu.identity.uuid);
  return uuids;
}

std::vector<ResolvedEntity> ResolveEntities(const Node& node, std::span<const std::string> uuids) {
  std::vector<ResolvedEntity> found = EntitiesOf(node);
  std::erase_if(found,
                [&](const ResolvedEntity& e) { return std::ranges::count(uuids, e.uuid) == 0; });
  for (const std::string& uuid : uuids) {
    if (std::ranges::count(found, uuid, &ResolvedEntity::uuid) == 0) found.push_back({{}, uuid});
  }
  return found;
}

Result<std::vector<LinkEntity>> TakeLinks(const Node& node, std::string& list) {
  std::vector<LinkEntity> links;
  std::vector<std::string> others;
  for (const std::string& item : ItemsOf(list)) {
    const std::vector<std::string_view> parts = Split(item, ':');
    if (parts.size() != 3 || Lower(parts[0]) != "gpu_link") {
      others.push_back(item);
      continue;
    }
    const std::size_t before = links.size();
    for (const Gpu& gpu : node.gpus) {
      if (!gpu.sample.nvidia || !gpu.index || !PatternIncludes(parts[1], gpu.index)) continue;
      for (const int port : gpu.sample.nvidia->ports) {
        if (PatternIncludes(parts[2], port)) links.push_back({&gpu, port});
      }
    }
    if (links.size() == before)
      return BadInput(Quoted(item) + " is not an NVLink of this node",
                      "`dcgmi nvlink -s` shows the links");
  }
  if (!links.empty()) list = Join(others, ",");
  return links;
}

const Gpu* GpuWithId(const Node& node, int id) {
  const auto found = std::ranges::find(node.gpus, id, &Gpu::index);
  return found == node.gpus.end() ? nullptr : &*found;
}

Result<std::vector<std::string>> ParseEntities(const Node& node, std::string_view list) {
  const std::vector<ResolvedEntity> all = EntitiesOf(node);
  std::vector<std::string> uuids;
  for (const std::string& item : ItemsOf(list)) {
    bool matched = item == "*" || item == "*/*";
    for (const ResolvedEntity& entity : all) {
      if (!MatchesItem(item, entity)) continue;
      matched = true;
      if (std::ranges::count(uuids, entity.uuid) == 0) uuids.push_back(entity.uuid);
    }
    if (!matched) {
      return BadInput(
          Quoted(item) + " is not a GPU or MIG instance of this node",
          "write 0, gpu:0, {0-3}, i:7, 0/* or a UUID; `gpuward list` shows the devices");
    }
  }
  return uuids;
}

}  // namespace gpuward::compat::dcgmi
