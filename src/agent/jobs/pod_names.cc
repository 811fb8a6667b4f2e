#include "agent/jobs/pod_names.h"

#include "base/system/file.h"
#include "base/text/strings.h"

namespace gpuward::agent {
namespace {

/// Returns the pod's UID for a container's log, which links to
/// PODS/NAMESPACE_POD_UID/CONTAINER/0.log.
std::string PodUidOf(const std::string& log) {
  const std::string target = LinkTarget(log);
  const auto path = Split(target, '/');
  const auto parts = Split(path.size() > 2 ? path[path.size() - 3] : "", '_');
  return std::string(parts.size() == 3 ? parts[2] : "");
}

void NameByContainer(const std::string& directory, Owner& owner) {
  const std::string id = owner.kind == OwnerKind::kPod ? owner.container_id : owner.id;
  if (id.empty()) return;
  const std::string ending = fmt::format("-{}.log", id);
  ForEachEntry(directory, [&](std::string_view entry) {  // POD_NAMESPACE_CONTAINER-ID.log
    if (!entry.ends_with(ending)) return;
    const auto parts = Split(entry.substr(0, entry.size() - ending.size()), '_');
    std::string uid =
        owner.kind == OwnerKind::kPod ? owner.id : PodUidOf(fmt::format("{}/{}", directory, entry));
    if (parts.size() != 3 || uid.empty()) return;
    owner = {OwnerKind::kPod,       std::move(uid),        std::string(parts[1]),
             std::string(parts[0]), std::string(parts[2]), id};
  });
}

}  // namespace

// Splitting at underscores is safe, because Kubernetes allows no underscore in these names.
void NamePod(const std::string& logs, Owner& owner) {
  NameByContainer(logs + "/containers", owner);
  if (owner.kind != OwnerKind::kPod || !owner.pod_name.empty()) return;
  ForEachEntry(logs + "/pods", [&](std::string_view entry) {  // NAMESPACE_POD_UID
    const auto parts = Split(entry, '_');
    if (parts.size() != 3 || parts[2] != owner.id) return;
    owner.pod_namespace = parts[0];
    owner.pod_name = parts[1];
  });
}

}  // namespace gpuward::agent
