#include "agent/usage/pod_names.h"

#include "base/file.h"
#include "base/text.h"

namespace gpuward::agent {

// None of Kubernetes's names may hold an underscore.
void NamePod(const std::string& logs, Owner& pod) {
  ForEachEntry(logs + "/pods", [&](std::string_view entry) {  // NAMESPACE_POD_UID
    const auto parts = Split(entry, '_');
    if (parts.size() != 3 || parts[2] != pod.id) return;
    pod.pod_namespace = parts[0];
    pod.pod_name = parts[1];
  });
  if (pod.container_id.empty()) return;
  const std::string ending = fmt::format("-{}.log", pod.container_id);
  ForEachEntry(logs + "/containers",
               [&](std::string_view entry) {  // POD_NAMESPACE_CONTAINER-ID.log
                 if (!entry.ends_with(ending)) return;
                 const auto parts = Split(entry.substr(0, entry.size() - ending.size()), '_');
                 if (parts.size() != 3) return;
                 pod.pod_name = parts[0];
                 pod.pod_namespace = parts[1];
                 pod.container_name = parts[2];
               });
}

}  // namespace gpuward::agent
