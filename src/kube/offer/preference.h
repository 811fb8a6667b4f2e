// Chooses the free devices that suit a container best, for kubelet's GetPreferredAllocation. These
// are pure functions.
#pragma once

#include <string>
#include <vector>

#include "kube/offer/offer.h"

namespace gpuward::kube {

/// Kubelet's request for one container: choose `count` device IDs, including the `required` ones.
struct PreferenceRequest {
  std::vector<std::string> available;
  std::vector<std::string> required = {};
  std::size_t count = 0;
};

/// Returns the required IDs, and enough available IDs to make up the count. It never fails, because
/// kubelet would then reject the pod. Unknown IDs are chosen last.
///
/// Replicas come from the least used or the most used GPU, as the offer's placement says. For other
/// devices it chooses the best connected set. Among equal sets, it chooses the set that leaves the
/// best devices for the next pod.
std::vector<std::string> PreferredDevices(const Offer& offer, const OfferedResource& resource,
                                          const PreferenceRequest& preference);

}  // namespace gpuward::kube
