// Which of the free devices a container had best get.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kube/offer/offer.h"

namespace gpuward::kube {

struct Wish {
  std::vector<std::string> available;
  std::vector<std::string> required = {};
  std::size_t count = 0;
};

/// The required ones, and as many of the available as make up the count. It cannot fail, since that
/// would fail the pod: devices that it does not know come last.
///
/// Replicas come from the least or the most used GPU. Other devices are the set that is best
/// joined, and of equal sets the one that leaves the best for the next pod.
std::vector<std::string> Prefer(const Offer& offer, const Resource& resource, const Wish& wish);

/// For `Offer::affinity`. Any GPU link counts for more than any place on PCIe.
std::vector<std::vector<int>> AffinitiesOf(std::span<const Gpu> gpus);

}  // namespace gpuward::kube
