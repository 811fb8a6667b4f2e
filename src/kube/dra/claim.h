// A ResourceClaim, as kubelet names it and as the API server has it.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/formats/yaml.h"
#include "kube/dra/book.h"

namespace gpuward::kube::dra {

struct NamedClaim {
  std::string place;  ///< Its namespace.
  std::string uid;
  std::string name;
};

/// A request to prepare claims, or to unprepare them.
Result<std::vector<NamedClaim>> ReadClaimsRequest(std::string_view request);

/// Its devices of gpuward's. Fails unless there are some, and all are of this node's `pool`.
Result<Prepared> ReadAllocation(const NamedClaim& claim, const Yaml& object, std::string_view pool);

}  // namespace gpuward::kube::dra
