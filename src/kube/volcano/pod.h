// What gpuward needs to know of a pod that Volcano has given shares of GPUs. These are plain
// values.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/formats/yaml.h"
#include "config/kube.h"
#include "kube/volcano/annotations.h"

namespace gpuward::kube::volcano {

struct PodContainer {
  enum class Kind { kInit, kSidecar, kApp };

  std::string name;
  Kind kind = Kind::kApp;
  std::map<std::string, std::int64_t> limits = {};  ///< The limits of its extended resources.
  bool uncontrolled = false;                        ///< Whether it sets CUDA_DISABLE_CONTROL.
};

/// A container that asks for vGPUs, with the shares that it gets or the reason why it gets none.
struct VgpuRequest {
  const PodContainer* container;
  Result<std::vector<VgpuShare>> shares;
};

/// A pod with the shares of GPUs that Volcano's scheduler has written in its annotations.
struct VgpuPod {
  /// Returns no value if Volcano has given the pod no shares, or if the pod ended after its vGPUs
  /// were allocated or refused.
  static std::optional<VgpuPod> From(const DocumentValue& object);

  /// Returns the containers that ask for vGPUs, in the order in which kubelet allocates.
  std::vector<const PodContainer*> VgpuContainers(const config::VolcanoPolicy& policy) const;
  /// Returns one request for each of the `VgpuContainers`.
  std::vector<VgpuRequest> VgpuRequests(const config::VolcanoPolicy& policy) const;

  Owner owner;
  std::string created = {};
  bool pending = false;
  /// Whether the pod ended while its `bind_phase` was still "allocating". If so, `containers` is
  /// empty.
  bool rejected = false;
  std::string assigned_node = {};
  std::string bind_phase = {};
  std::optional<VgpuShares> shares = {};
  std::vector<PodContainer> containers = {};  ///< The init containers come first.
};

}  // namespace gpuward::kube::volcano
