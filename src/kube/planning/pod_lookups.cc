#include "kube/planning/pod_lookups.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "kube/apiserver/client.h"

namespace gpuward::kube {
namespace {

bool HasProcessOnGpu(const Owner& pod, const std::vector<Gpu>& gpus) {
  const auto is_pod = [&](const Owner& owner) {
    return owner.pod_namespace == pod.pod_namespace && owner.pod_name == pod.pod_name;
  };
  return std::ranges::any_of(gpus, [&](const Gpu& gpu) {
    return std::ranges::any_of(gpu.sample.processes, [&](const Process& process) {
      return std::ranges::any_of(process.owners, is_pod);
    });
  });
}

}  // namespace

PodLookups::Fetch PodLookups::FetchFromApiServer(const std::string& kubeconfig) {
  return [kubeconfig, is_failing = std::make_shared<bool>()](const Owner& pod) {
    // Requests are rare, so no connection is kept open between them.
    const Result<DocumentValue> object =
        ApiServerClient(kubeconfig)
            .Ask("GET", fmt::format("/api/v1/namespaces/{}/pods/{}", UrlEscaped(pod.pod_namespace),
                                    UrlEscaped(pod.pod_name)));
    // Kubelet lists a deleted pod until the pod's containers have stopped.
    const bool failed = !object && object.error().system_code != ENOENT;
    if (!std::exchange(*is_failing, failed) && failed) {
      LogWarning("cannot ask the API server about pod {}/{}: {}", pod.pod_namespace, pod.pod_name,
                 MessageWithHint(object.error()));
    }
    return object ? std::optional(PodFacts::From(*object)) : std::nullopt;
  };
}

void PodLookups::Apply(std::vector<wire::PodClaim>& claims, const std::vector<Gpu>& gpus,
                       std::chrono::nanoseconds now) {
  auto earlier = std::exchange(lookups_, {});
  std::map<std::string, PodFacts> facts;
  for (wire::PodClaim& claim : std::exchange(claims, {})) {
    const Owner& pod = claim.claim.owner;
    const std::string key = fmt::format("{}/{}", pod.pod_namespace, pod.pod_name);
    if (!facts.contains(key)) {
      lookups_[key] = earlier.contains(key) ? earlier[key] : std::make_shared<Lookup>();
      facts[key] = Refresh(lookups_[key], pod, HasProcessOnGpu(pod, gpus), now);
    }
    claim.workload = facts[key].workload;
    if (!facts[key].has_finished) claims.push_back(std::move(claim));
  }
}

PodFacts PodLookups::Refresh(const std::shared_ptr<Lookup>& lookup, const Owner& pod,
                             bool has_process, std::chrono::nanoseconds now) {
  const std::scoped_lock lock(lookup->mutex);
  // A StatefulSet's next pod has the same name as its last.
  const bool is_known = lookup->facts && (pod.id.empty() || pod.id == lookup->facts->uid);
  const bool has_new_uid = std::exchange(lookup->listed_uid, pod.id) != pod.id;
  if (is_known ? has_process : has_new_uid) {
    lookup->interval = kMinInterval;
    lookup->due_at = is_known ? now + kMinInterval : now;
  }
  // Without a UID, a finished pod cannot be told from a new pod of the same name.
  const bool is_final = is_known && lookup->facts->has_finished && !pod.id.empty();
  if (!is_final && !lookup->is_waiting && now >= lookup->due_at) {
    lookup->is_waiting = true;
    lookup->due_at = now + lookup->interval;
    lookup->interval = std::min<std::chrono::nanoseconds>(2 * lookup->interval, kMaxInterval);
    worker_.Post([fetch = fetch_, wanted = std::weak_ptr(lookup), pod] {
      const std::shared_ptr<Lookup> asked = wanted.lock();
      if (!asked) return;
      std::optional<PodFacts> facts = fetch(pod);
      const std::scoped_lock answer_lock(asked->mutex);
      asked->is_waiting = false;
      if (facts) asked->facts = std::move(facts);
    });
  }
  if (!is_known) return {};
  PodFacts facts = *lookup->facts;
  facts.has_finished = facts.has_finished && !has_process;
  return facts;
}

}  // namespace gpuward::kube
