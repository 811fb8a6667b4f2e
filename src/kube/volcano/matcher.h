// Finds the container that an Allocate is for, and checks that before it starts. It all blocks.
//
// Kubelet admits one pod at a time, and knows a pod from the moment that it begins to. So of the
// pending pods that still lack vGPUs, the one that is meant is the last that kubelet knows.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "kube/apiserver/outbox.h"
#include "kube/offer/offer.h"
#include "kube/volcano/cluster.h"
#include "kube/volcano/ledger.h"

namespace gpuward::kube::volcano {

class Matcher {
 public:
  struct Setup {
    std::string kubeconfig;
    std::string node_name;
    std::string kubelet_dir;
    std::string pod_logs;
    std::string ledger_file;
    std::shared_ptr<const Cluster> cluster;
    std::shared_ptr<Outbox> outbox;
  };

  explicit Matcher(Setup setup)
      : setup_(std::move(setup)), api_(setup_.kubeconfig), ledger_(setup_.ledger_file) {}

  /// For one thread at a time. The others may run beside it.
  Result<std::string> Allocate(const Offer& offer, std::string_view request);
  Result<std::string> PreStart(const Offer& offer, std::string_view request);

  /// Releases the node's lock for the pods that have ended without an Allocate. It does not block.
  /// Call it often, from one thread.
  void ReleaseAbandonedLock();

  /// Removes what is left of pods that have ended, and repeats patches that were lost.
  void Sweep(const config::VolcanoPolicy& policy);

 private:
  using Pods = std::vector<Mirror<Pod>::Entry>;

  struct Candidate {
    std::shared_ptr<const Pod> pod;
    std::size_t next;  // The first of its askers that has no match yet.
  };

  Result<Grant> Serve(const Offer& offer, const std::vector<std::string>& ids);
  Result<Candidate> Find(const config::VolcanoPolicy& policy, std::size_t count);
  std::vector<Candidate> CandidatesAmong(Pods pods, const config::VolcanoPolicy& policy,
                                         std::size_t count) const;
  /// Null if kubelet is admitting none of them.
  Result<const Candidate*> BeingAdmitted(const std::vector<Candidate>& candidates,
                                         const config::VolcanoPolicy& policy) const;
  Result<Pods> ListPending();
  void Annotate(const Owner& pod, std::string_view phase, const std::optional<Shares>& left) const;
  void ReleaseNodeLock() const;
  Result<> CheckUnrecorded(const config::VolcanoPolicy& policy,
                           const std::set<std::string>& ids) const;

  Setup setup_;
  ApiClient api_;
  Ledger ledger_;
  // The pods that were "allocating" at the last look, by UID, and whether each had been rejected.
  std::map<std::string, bool> allocating_;
};

}  // namespace gpuward::kube::volcano
