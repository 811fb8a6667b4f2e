#include "kube/volcano/pod.h"

#include <algorithm>

#include "base/text/strings.h"
#include "kube/apiserver/json.h"

namespace gpuward::kube::volcano {
namespace {

using Kind = PodContainer::Kind;

PodContainer ContainerIn(const DocumentValue& spec, Kind kind) {
  PodContainer container{At(spec, {"name"}).text, kind};
  if (kind == Kind::kInit && At(spec, {"restartPolicy"}).text == "Always")
    container.kind = Kind::kSidecar;
  for (const DocumentValue& limit : At(spec, {"resources", "limits"}).children) {
    // Only the value of the vGPU count is used. Other limits, such as a memory of "3k", need not
    // parse.
    if (limit.key.contains('/') && limit.text != "0")
      container.limits[limit.key] = ParseInteger(limit.text).value_or(INT32_MAX);
  }
  container.uncontrolled =
      std::ranges::any_of(At(spec, {"env"}).Items(), [](const DocumentValue& variable) {
        return At(variable, {"name"}).text == "CUDA_DISABLE_CONTROL";
      });
  return container;
}

/// The scheduler writes no list, or an empty one, for a container that has no GPU. It gives one GPU
/// to a container that asks only for memory.
Result<std::map<const PodContainer*, std::vector<VgpuShare>>> SharesByContainer(
    const VgpuPod& pod, const config::VolcanoPolicy& policy) {
  if (!pod.shares) return Fail(fmt::format("the pod's annotation {} is malformed", kAssigned));
  VgpuShares lists = *pod.shares;
  std::erase(lists, std::vector<VgpuShare>());
  for (const bool by_memory : {false, true}) {
    std::map<const PodContainer*, std::vector<VgpuShare>> given;
    for (const PodContainer& container : pod.containers) {
      const bool asks = container.limits.contains(policy.count_name) ||
                        (by_memory && container.limits.contains(policy.memory_name));
      if (asks && container.kind == Kind::kApp) given.try_emplace(&container);
    }
    if (given.size() != lists.size() || lists.empty()) continue;
    for (std::size_t i = 0; auto& [container, shares] : given) shares = lists[i++];
    return given;
  }
  return Fail(fmt::format(
      "the pod's annotation {} does not have one list for each container with vGPUs", kAssigned));
}

Result<std::vector<VgpuShare>> SharesOf(const VgpuPod& pod, const PodContainer& container,
                                        const config::VolcanoPolicy& policy) {
  const auto given = TRY(SharesByContainer(pod, policy));
  if (container.kind == Kind::kSidecar)
    return Fail("the scheduler gives a sidecar no share", "make it one of the pod's containers");
  // The scheduler ignores init containers, so an init container borrows the share of the first
  // container, which has not started yet.
  if (container.kind == Kind::kInit) return given.begin()->second;
  const std::vector<VgpuShare>& shares = given.at(&container);
  if (std::ssize(shares) != container.limits.at(policy.count_name))
    return Fail(
        fmt::format("the scheduler has given the container {} GPUs, which is not what it asks for",
                    shares.size()));
  return shares;
}

}  // namespace

std::optional<VgpuPod> VgpuPod::From(const DocumentValue& object) {
  const DocumentValue& metadata = At(object, {"metadata"});
  const auto annotation = [&](std::string_view key) {
    return At(metadata, {"annotations", key}).text;
  };
  const std::string& phase = At(object, {"status", "phase"}).text;
  const bool ended = phase == "Succeeded" || phase == "Failed";
  if (annotation(kAssigned).empty() || (ended && annotation(kBindPhase) != "allocating"))
    return std::nullopt;
  VgpuPod pod{.owner = {OwnerKind::kPod, At(metadata, {"uid"}).text,
                        At(metadata, {"namespace"}).text, At(metadata, {"name"}).text},
              .created = At(metadata, {"creationTimestamp"}).text,
              .pending = phase == "Pending",
              .rejected = ended,
              .assigned_node = annotation(kAssignedNode),
              .bind_phase = annotation(kBindPhase),
              .shares = DecodeShares(annotation(kAssigned))};
  if (ended) return pod;
  for (const DocumentValue& spec : At(object, {"spec", "initContainers"}).Items())
    pod.containers.push_back(ContainerIn(spec, Kind::kInit));
  for (const DocumentValue& spec : At(object, {"spec", "containers"}).Items())
    pod.containers.push_back(ContainerIn(spec, Kind::kApp));
  return pod;
}

std::vector<const PodContainer*> VgpuPod::VgpuContainers(
    const config::VolcanoPolicy& policy) const {
  std::vector<const PodContainer*> found;
  for (const PodContainer& container : containers) {
    if (container.limits.contains(policy.count_name)) found.push_back(&container);
  }
  return found;
}

std::vector<VgpuRequest> VgpuPod::VgpuRequests(const config::VolcanoPolicy& policy) const {
  std::vector<VgpuRequest> requests;
  for (const PodContainer* container : VgpuContainers(policy))
    requests.push_back({container, SharesOf(*this, *container, policy)});
  return requests;
}

}  // namespace gpuward::kube::volcano
