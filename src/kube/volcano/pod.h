// A pod that Volcano has given shares of GPUs.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/formats/yaml.h"
#include "config/kube.h"
#include "kube/volcano/annotations.h"

namespace gpuward::kube::volcano {

struct Container {
  enum class Kind { kInit, kSidecar, kApp };

  std::string name;
  Kind kind = Kind::kApp;
  std::map<std::string, std::int64_t> limits = {};  ///< Of extended resources.
  bool uncontrolled = false;                        ///< It has CUDA_DISABLE_CONTROL.
};

/// A container that asks for vGPUs, and what it gets.
struct Demand {
  const Container* container;
  Result<std::vector<Share>> shares;
};

struct Pod {
  /// None if it is not Volcano's, or has ended after its vGPUs were allocated or refused.
  static std::optional<Pod> From(const Yaml& object);

  /// The containers that ask for vGPUs, in the order in which kubelet allocates.
  std::vector<const Container*> Askers(const config::VolcanoPolicy& policy) const;
  /// One for each of those.
  std::vector<Demand> Demands(const config::VolcanoPolicy& policy) const;

  Owner owner;
  std::string created = {};
  bool pending = false;
  bool rejected = false;  ///< It has ended while still "allocating", and has no containers here.
  std::string assigned_node = {};
  std::string bind_phase = {};
  std::optional<Shares> shares = {};
  std::vector<Container> containers = {};  ///< The init containers first.
};

}  // namespace gpuward::kube::volcano
