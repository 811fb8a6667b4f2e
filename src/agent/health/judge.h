// What a fault or a reading says of a GPU's health.
#pragma once

#include <vector>

#include "model/node.h"
#include "wire/probe/messages.h"

namespace gpuward::agent {

struct Finding {
  Health health;
  HealthReason reason;
  /// If it lasts so long, the GPU has failed.
  std::optional<std::chrono::seconds> fails_after = {};
};

Finding FindingFor(Vendor vendor, const wire::Fault& fault);

/// For a known GPU that this driver no longer lists.
Finding FindingForVanished(const DriverStatus& driver);

/// Only what the driver itself states. None of it is remembered once the driver stops saying so.
std::vector<Finding> FindingsIn(const Readings& readings);

}  // namespace gpuward::agent
