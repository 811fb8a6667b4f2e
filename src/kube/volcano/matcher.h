// Finds the container that kubelet's Allocate call is for, because the call does not say. It checks
// that match again before the container starts. The calls block, unless their comment says
// otherwise.
//
// Kubelet admits one pod at a time, and lists a pod from the moment that it begins to admit the
// pod. So among the pending pods that still lack vGPUs, the call is for the last pod that kubelet
// lists.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "kube/apiserver/patch_queue.h"
#include "kube/offer/offer.h"
#include "kube/volcano/cluster_cache.h"
#include "kube/volcano/match_store.h"

namespace gpuward::kube::volcano {

class VgpuMatcher {
 public:
  struct Setup {
    std::string kubeconfig;
    std::string node_name;
    std::string kubelet_dir;
    std::string pod_logs;
    std::string matches_file;
    std::shared_ptr<const ClusterCache> cluster;
    std::shared_ptr<PatchQueue> patches;
  };

  explicit VgpuMatcher(Setup setup)
      : setup_(std::move(setup)), api_(setup_.kubeconfig), matches_(setup_.matches_file) {}

  /// Answers Allocate. Only one thread at a time may call it, but the other functions may run at
  /// the same time.
  Result<std::string> Allocate(const Offer& offer, std::string_view request);
  /// Answers PreStartContainer. Fails if the container was given another container's share.
  Result<std::string> PreStart(const Offer& offer, std::string_view request);

  /// Releases the node's lock, which is the `kNodeLock` annotation that Volcano's scheduler sets,
  /// on behalf of pods that ended without an Allocate call. It does not block. Call it often, from
  /// one thread.
  void ReleaseAbandonedLock();

  /// Removes the matches and directories of pods that have ended, and sends lost patches again.
  void Sweep(const config::VolcanoPolicy& policy);

 private:
  using Pods = std::vector<WatchCache<VgpuPod>::Entry>;

  /// A pod that the Allocate call might be for.
  struct Candidate {
    std::shared_ptr<const VgpuPod> pod;
    // The index of the first of its `VgpuContainers` that has no match yet.
    std::size_t next;
  };

  Result<ContainerEdits> Serve(const Offer& offer, const std::vector<std::string>& ids);
  Result<Candidate> Find(const config::VolcanoPolicy& policy, std::size_t count);
  std::vector<Candidate> CandidatesAmong(Pods pods, const config::VolcanoPolicy& policy,
                                         std::size_t count) const;
  /// Returns the candidate that kubelet is admitting, or null if there is none.
  Result<const Candidate*> BeingAdmitted(const std::vector<Candidate>& candidates,
                                         const config::VolcanoPolicy& policy) const;
  Result<Pods> ListPending();
  void Annotate(const Owner& pod, std::string_view phase,
                const std::optional<VgpuShares>& left) const;
  void ReleaseNodeLock() const;
  Result<> CheckUnrecorded(const config::VolcanoPolicy& policy,
                           const std::set<std::string>& ids) const;

  Setup setup_;
  ApiServerClient api_;
  VgpuMatchStore matches_;
  // Maps the UID of each pod that was "allocating" at the last poll to whether the pod had been
  // rejected.
  std::map<std::string, bool> allocating_;
};

}  // namespace gpuward::kube::volcano
