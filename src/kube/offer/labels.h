// The node's labels, under the names that the vendors' labellers use.
#pragma once

#include <map>
#include <span>
#include <string>

#include "kube/host/kit.h"
#include "kube/offer/allotment.h"

namespace gpuward::kube {

using Labels = std::map<std::string, std::string>;

/// Only allotments that are made count. Every name and value is one that Kubernetes accepts.
Labels LabelsOf(const Node& node, std::span<const Allotment> allotments, const Kits& kits,
                const config::KubePolicy& policy);

}  // namespace gpuward::kube
