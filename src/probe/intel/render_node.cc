#include "probe/intel/render_node.h"

#include <algorithm>
#include <utility>

namespace gpuward::probe::intel {
namespace {

using drm::SystemResult;
using namespace uapi;

constexpr std::size_t kMaxReplyBytes = 65536;

template <typename Head, typename Entry>
std::vector<Entry> EntriesIn(std::string_view answer) {
  Head head;
  if (answer.size() < sizeof head) return {};
  answer.copy(reinterpret_cast<char*>(&head), sizeof head);
  answer.remove_prefix(sizeof head);
  std::vector<Entry> entries(std::min<std::size_t>(head.count, answer.size() / sizeof(Entry)));
  answer.copy(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(Entry));
  return entries;
}

}  // namespace

RenderNode::RenderNode(const drm::Card& card, const std::string& sysroot)
    : xe_(card.driver == DriverInterface::kXe),
      path_(card.render_minor ? fmt::format("/dev/dri/renderD{}", *card.render_minor) : ""),
      node_(path_.empty() ? std::unexpected(ENOENT) : drm::OpenNode(sysroot + path_)) {
  // A device cgroup refuses with EPERM, which `MissingFor` would treat as a reset in progress.
  if (!node_ && node_.error() == EPERM) node_ = std::unexpected(EACCES);
}

std::string RenderNode::OpenFailure() const {
  if (node_) return {};
  if (path_.empty()) return "sysfs names no render node for this GPU.";
  const std::string failure =
      FailWithSystemCode(node_.error(), path_ + " cannot be opened").error().message;
  if (node_.error() == EACCES)
    return failure + ". Join the group render; a container needs the device.";
  return failure + (node_.error() == ENOENT ? ". A container needs the device." : ".");
}

SystemResult<std::vector<RenderNode::Region>> RenderNode::Memory() const {
  std::vector<Region> regions;
  const auto add = [&](const auto& region, std::uint64_t used) {
    if (region.memory_class != MemoryClass::kDevice) return;
    regions.push_back({static_cast<double>(region.size), static_cast<double>(used)});
  };
  if (xe_) {
    for (const auto& region :
         EntriesIn<xe::ListHead, xe::MemoryRegion>(TRY(QueryXe(xe::kMemoryRegions))))
      add(region, region.used);
  } else {
    for (const auto& region :
         EntriesIn<i915::ListHead, i915::MemoryRegion>(TRY(QueryI915(i915::kMemoryRegions)))) {
      add(region, region.size - std::min(region.size, region.unallocated));
    }
  }
  return regions;
}

SystemResult<std::vector<xe::Engine>> RenderNode::Engines() const {
  return EntriesIn<xe::ListHead, xe::Engine>(TRY(QueryXe(xe::kEngines)));
}

// On a file that has submitted no work, i915's throttle ioctl returns at once.
Reading RenderNode::Wedged() const {
  if (!node_) return drm::AbsentFor(node_.error());
  xe::Query query;
  const SystemResult<> asked = xe_ ? Ioctl(xe::kQuery, &query) : Ioctl(i915::kThrottle, nullptr);
  if (asked) return 0;
  return asked.error() == (xe_ ? ECANCELED : EIO) ? 1 : drm::AbsentFor(asked.error());
}

SystemResult<> RenderNode::Ioctl(unsigned long request, void* argument) const {
  if (!node_) return std::unexpected(node_.error());
  return drm::Ioctl(*node_, request, argument);
}

SystemResult<std::string> RenderNode::QueryI915(std::uint64_t id) const {
  i915::QueryItem item{.id = id};
  i915::Query query{.item_count = 1, .items = reinterpret_cast<std::uintptr_t>(&item)};
  std::string answer;
  for (int pass = 0; pass < 2; ++pass) {  // The first pass asks for the length.
    answer.assign(item.length, '\0');
    item.data = reinterpret_cast<std::uintptr_t>(answer.data());
    TRY(Ioctl(i915::kQuery, &query));
    if (item.length < 0) return std::unexpected(-item.length);
    if (std::cmp_greater(item.length, kMaxReplyBytes)) return std::unexpected(EFBIG);
  }
  return answer;
}

SystemResult<std::string> RenderNode::QueryXe(std::uint32_t id) const {
  xe::Query query{.id = id};
  TRY(Ioctl(xe::kQuery, &query));
  if (query.size > kMaxReplyBytes) return std::unexpected(EFBIG);
  std::string answer(query.size, '\0');
  query.data = reinterpret_cast<std::uintptr_t>(answer.data());
  TRY(Ioctl(xe::kQuery, &query));
  return answer;
}

}  // namespace gpuward::probe::intel
