#include "kube/apiserver/pod_facts.h"

#include "base/text/unicode.h"
#include "usage/job.h"

namespace gpuward::kube {
namespace {

std::string WorkloadOf(const DocumentValue& metadata) {
  for (const DocumentValue& owner : At(metadata, {"ownerReferences"}).Items()) {
    if (At(owner, {"controller"}).text != "true") continue;
    const std::string& kind = At(owner, {"kind"}).text;
    const std::string& name = At(owner, {"name"}).text;
    // A Deployment names each of its ReplicaSets after itself and the hash of the pods' template.
    const std::string hash = "-" + At(metadata, {"labels", "pod-template-hash"}).text;
    if (kind == "ReplicaSet" && name.ends_with(hash))
      return "Deployment/" + name.substr(0, name.size() - hash.size());
    return fmt::format("{}/{}", kind, name);
  }
  return {};
}

}  // namespace

PodFacts PodFacts::From(const DocumentValue& pod) {
  const DocumentValue& metadata = At(pod, {"metadata"});
  const std::string& phase = At(pod, {"status", "phase"}).text;
  return {.uid = At(metadata, {"uid"}).text,
          .workload = std::string(TruncateToBytes(WorkloadOf(metadata), kMaxJobTextBytes)),
          .has_finished = phase == "Succeeded" || phase == "Failed"};
}

}  // namespace gpuward::kube
