// Looks up a pod of this node, posts an event on it, or evicts it. The calls block, and are for one
// thread at a time.
#pragma once

#include <string>

#include "kube/apiserver/client.h"
#include "model/gpu.h"

namespace gpuward::kube {

struct PodEvent {
  std::string reason;  ///< One word, such as "GPUIdle".
  std::string message;
};

struct EvictionOutcome {
  bool evicted;  ///< It is false if the pod was already ending.
  std::string message;
};

class PodActions {
 public:
  PodActions(const std::string& kubeconfig, std::string node_name)
      : api_(kubeconfig), node_name_(std::move(node_name)) {}

  /// Returns the pod's object. It fails with `kUnknownJob` if the pod is gone, or if its name now
  /// belongs to a pod with another UID. It also fails for a pod of another node.
  Result<DocumentValue> Read(const Owner& pod);

  Result<> PostEvent(const Owner& pod, const PodEvent& event);

  /// Evicts the pod, and then posts the event. It fails with `kBusy` if the API server forbids the
  /// eviction for now, as it does for a disruption budget.
  Result<EvictionOutcome> Evict(const Owner& pod, const PodEvent& event);

  /// Fails with `kNotPermitted` if the service account may not evict pods.
  Result<> CheckRightToEvict();

 private:
  Result<> SendEvent(const Owner& pod, const PodEvent& event);

  ApiServerClient api_;
  std::string node_name_;
};

/// Whether the pod is part of the cluster itself: it is in kube-system, is a static pod, or belongs
/// to a DaemonSet.
bool IsSystemPod(const DocumentValue& pod);

/// Whether the pod may be one of several that do a single piece of work together. That is assumed
/// for any controller that is not known to make independent pods.
bool MaySpanNodes(const DocumentValue& pod);

}  // namespace gpuward::kube
