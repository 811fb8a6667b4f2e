#include "kube/volcano/match_store.h"

#include <algorithm>

#include "base/formats/json_writer.h"
#include "base/log.h"
#include "base/system/file.h"
#include "kube/apiserver/json.h"

namespace gpuward::kube::volcano {
namespace {

constexpr int kFormatVersion = 1;
constexpr std::size_t kMaxFileBytes = std::size_t{16} << 20;

}  // namespace

VgpuMatchStore::VgpuMatchStore(std::string path) : path_(std::move(path)) {
  if (const Result<> read = Exists(path_) ? Read() : Result<>(); !read)
    LogWarning("{} is ignored: {}", path_, MessageWithHint(read.error()));
}

Result<> VgpuMatchStore::Read() {
  const DocumentValue file = TRY(ParseJson(TRY(ReadFile(path_, kMaxFileBytes))));
  TRY(TRY(file.Member("version"))->Integer(kFormatVersion, kFormatVersion));
  for (const DocumentValue& entry : At(file, {"matches"}).Items()) {
    const auto text = [&](std::string_view key) { return At(entry, {key}).text; };
    VgpuMatch& match = matches_.emplace_back(
        VgpuMatch{{OwnerKind::kPod, text("uid"), text("namespace"), text("pod"), text("container")},
                  text("init") == "true"});
    for (const DocumentValue& id : At(entry, {"ids"}).Items()) match.ids.insert(id.text);
  }
  return {};
}

Result<> VgpuMatchStore::Write() const {
  JsonWriter json;
  json.Object([&] {
    json.Field("version", kFormatVersion);
    json.Key("matches").Objects(matches_, [&](const VgpuMatch& match) {
      json.Field("uid", match.container.id);
      json.Field("namespace", match.container.pod_namespace);
      json.Field("pod", match.container.pod_name);
      json.Field("container", match.container.container_name);
      json.Field("init", match.is_init);
      json.Key("ids").Array(match.ids, [&](const std::string& id) { json.Value(id); });
    });
  });
  return ReplaceFile(path_, std::move(json).Finish(), 0600);
}

Result<> VgpuMatchStore::Add(VgpuMatch match) {
  const std::scoped_lock lock(mutex_);
  for (VgpuMatch& other : matches_) {
    const bool overlaps = std::ranges::any_of(
        match.ids, [&](const std::string& id) { return other.ids.contains(id); });
    if (overlaps && other.container.id != match.container.id) other.ids.clear();
  }
  matches_.push_back(std::move(match));
  return Write();
}

bool VgpuMatchStore::Has(const std::string& uid, const std::string& container) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(matches_, [&](const VgpuMatch& m) {
    return m.container.id == uid && m.container.container_name == container;
  });
}

bool VgpuMatchStore::WasServed(const std::string& uid, const std::string& container) const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(matches_, [&](const VgpuMatch& m) {
    return m.container.id == uid && m.container.container_name == container && !m.ids.empty();
  });
}

std::vector<VgpuMatch> VgpuMatchStore::With(const std::set<std::string>& ids) const {
  const std::scoped_lock lock(mutex_);
  std::vector<VgpuMatch> found;
  std::ranges::copy_if(matches_, std::back_inserter(found),
                       [&](const VgpuMatch& m) { return m.ids == ids; });
  return found;
}

// The watch may not yet have a pod that has just been matched.
void VgpuMatchStore::KeepOnly(const std::set<std::string>& uids) {
  const std::scoped_lock lock(mutex_);
  const std::set<std::string> missed_before = std::exchange(missed_, {});
  const auto gone = std::erase_if(matches_, [&](const VgpuMatch& match) {
    const std::string& uid = match.container.id;
    if (!uids.contains(uid)) missed_.insert(uid);
    return !uids.contains(uid) && missed_before.contains(uid);
  });
  if (gone > 0) std::ignore = Write();
}

}  // namespace gpuward::kube::volcano
