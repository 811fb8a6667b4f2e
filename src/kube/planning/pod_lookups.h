// Asks the API server about each pod that holds a GPU: which workload owns the pod, and whether the
// pod has finished. Before Kubernetes 1.34, kubelet goes on listing a finished pod's devices.
//
// The pods are fetched one by one. A watch would need the right to list every pod of the cluster,
// and the memory for all of this node's pods.
#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/system/worker.h"
#include "kube/apiserver/pod_facts.h"
#include "wire/kube/messages.h"

namespace gpuward::kube {

/// It is for one thread at a time, and makes its requests on a thread of its own.
class PodLookups {
 public:
  /// A pod is fetched again only while it has no process on a GPU, or while its facts are unknown.
  /// The interval starts at the minimum, and doubles with each request.
  static constexpr std::chrono::seconds kMinInterval{5};
  static constexpr std::chrono::minutes kMaxInterval{5};

  using Fetch = std::function<std::optional<PodFacts>(const Owner& pod)>;

  /// Returns a `Fetch` that asks the API server, and logs a warning when that starts to fail.
  static Fetch FetchFromApiServer(const std::string& kubeconfig);

  explicit PodLookups(Fetch fetch) : fetch_(std::move(fetch)) {}

  /// Gives each claim its workload and removes the claims of finished pods, as far as those facts
  /// have arrived. It starts the requests that are due, and does not wait for them.
  void Apply(std::vector<wire::PodClaim>& claims, const std::vector<Gpu>& gpus,
             std::chrono::nanoseconds now);

  /// Waits until every request has ended. Returns false on timeout.
  bool Drain(std::chrono::milliseconds timeout) { return worker_.Drain(timeout); }

 private:
  /// The state of one pod, which the requests' thread shares.
  struct Lookup {
    std::mutex mutex;
    std::optional<PodFacts> facts;
    bool is_waiting = false;
    std::string listed_uid;  // The UID with which the pod was last listed. It may be empty.
    std::chrono::nanoseconds due_at{};
    std::chrono::nanoseconds interval = kMinInterval;
  };

  PodFacts Refresh(const std::shared_ptr<Lookup>& lookup, const Owner& pod, bool has_process,
                   std::chrono::nanoseconds now);

  Fetch fetch_;
  std::map<std::string, std::shared_ptr<Lookup>> lookups_;  // The key is NAMESPACE/NAME.
  Worker worker_;
};

}  // namespace gpuward::kube
