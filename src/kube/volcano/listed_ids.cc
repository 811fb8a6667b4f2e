#include "kube/volcano/listed_ids.h"

#include <algorithm>

#include "base/formats/json_writer.h"
#include "base/log.h"
#include "base/system/file.h"
#include "kube/apiserver/json.h"
#include "kube/plugin/messages.h"

namespace gpuward::kube::volcano {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::size_t kMaxFileBytes = std::size_t{1} << 20;

void Raise(IdRanges& ranges, const std::string& prefix, int count) {
  if (count > 0) ranges[prefix] = std::max(ranges[prefix], count);
}

/// Lists the ranges as healthy, in front of the unhealthy GPUs that have no range.
void List(const IdRanges& ranges, OfferedResource& resource) {
  std::vector<OfferedDevice> devices;
  for (const auto& [prefix, count] : ranges)
    devices.push_back(
        {prefix,
         prefix.empty() ? OfferedDevice::IdStyle::kShort : OfferedDevice::IdStyle::kNumbered,
         count});
  std::ranges::copy_if(resource.devices, std::back_inserter(devices),
                       [&](const OfferedDevice& offered) {
                         return !offered.why_unhealthy.empty() && !ranges.contains(offered.id);
                       });
  resource.devices = std::move(devices);
}

/// Pods that Volcano's own plugin admitted hold IDs with a prefix. Each such ID replaces one short
/// ID, so that the total stays correct.
void MakeUpTotal(IdRanges& ranges, int total) {
  OfferedResource prefixed;
  List(ranges, prefixed);
  std::erase_if(prefixed.devices, [](const OfferedDevice& offered) { return offered.id.empty(); });
  std::int64_t rest = total;
  for (const OfferedDevice& offered : prefixed.devices) rest -= offered.replicas;
  if (!prefixed.devices.empty()) {
    constexpr std::int64_t kMaxShortEntryBytes = 17;
    const std::int64_t room = std::int64_t{messages::kMaxMessageBytes} -
                              static_cast<std::int64_t>(messages::MaxListBytes(prefixed));
    rest = std::min(rest, room / kMaxShortEntryBytes);
  }
  Raise(ranges, "", static_cast<int>(std::max<std::int64_t>(rest, 0)));
}

}  // namespace

ListedIds::ListedIds(std::string path) : path_(std::move(path)) {
  if (const Result<> read = Exists(path_) ? Read() : Result<>(); !read)
    LogWarning("{} is ignored: {}", path_, MessageWithHint(read.error()));
}

Result<> ListedIds::Read() {
  const DocumentValue file = TRY(ParseJson(TRY(ReadFile(path_, kMaxFileBytes))));
  TRY(TRY(file.Member("version"))->Integer(kFormatVersion, kFormatVersion));
  for (const DocumentValue& resource : At(file, {"resources"}).children) {
    for (const DocumentValue& range : resource.Items())
      Raise(stored_[resource.key], At(range, {"prefix"}).text,
            static_cast<int>(TRY(TRY(range.Member("count"))->Integer(1, kMaxIdsInRange))));
  }
  listed_ = stored_;
  return {};
}

bool ListedIds::Extend(Offer& offer, const IdRangesByResource& held, bool may_have_pods) {
  const config::VolcanoPolicy& policy = offer.volcano;
  const std::array names{policy.count_name, policy.memory_name, policy.cores_name};
  const bool in_use = may_have_pods || std::ranges::any_of(names, [&](const std::string& name) {
                        return held.contains(name);
                      });
  IdRangesByResource before = std::exchange(listed_, {});
  for (const std::string& name : names) {
    IdRanges ranges = in_use ? before[name] : IdRanges();
    if (const auto found = held.find(name); found != held.end()) {
      for (const auto& [prefix, count] : found->second) Raise(ranges, prefix, count);
    }
    if (ranges.empty() && !offer.resources.contains(name)) continue;
    const bool is_count = name == policy.count_name;
    OfferedResource& resource = offer.resources
                                    .try_emplace(name, OfferedResource{.is_gpus = false,
                                                                       .is_vgpu_count = is_count,
                                                                       .only_counted = true})
                                    .first->second;
    for (const OfferedDevice& offered : resource.devices) {
      if (!is_count) MakeUpTotal(ranges, offered.replicas);
      if (is_count && offered.why_unhealthy.empty()) Raise(ranges, offered.id, offered.replicas);
    }
    List(ranges, resource);
    if (!ranges.empty()) listed_[name] = std::move(ranges);
  }
  return !listed_.empty();
}

Result<> ListedIds::Store() {
  if (listed_ == stored_) return {};
  JsonWriter json;
  json.Object([&] {
    json.Field("version", kFormatVersion);
    json.Key("resources").Object([&] {
      for (const auto& [name, ranges] : listed_) {
        json.Key(name).Objects(ranges, [&](const IdRanges::value_type& range) {
          json.Field("prefix", range.first);
          json.Field("count", range.second);
        });
      }
    });
  });
  TRY(MakeDirectories(DirectoryOf(path_), 0755));
  TRY(ReplaceFile(path_, std::move(json).Finish(), 0644));
  stored_ = listed_;
  return {};
}

}  // namespace gpuward::kube::volcano
