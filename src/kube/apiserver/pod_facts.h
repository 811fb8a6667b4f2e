// What only the API server knows about a pod that holds a GPU.
#pragma once

#include <string>

#include "kube/apiserver/json.h"

namespace gpuward::kube {

struct PodFacts {
  static PodFacts From(const DocumentValue& pod);

  std::string uid = {};
  std::string workload = {};  ///< Such as "Deployment/web". It is empty if nothing owns the pod.
  bool has_finished = false;  ///< Whether the pod's phase is Succeeded or Failed.
};

}  // namespace gpuward::kube
