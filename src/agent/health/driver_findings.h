// Pure functions that turn a probe's fault, or a status that a driver reports, into health
// findings. Such a finding lasts only as long as the driver reports its cause.
#pragma once

#include <vector>

#include "model/node.h"
#include "wire/probe/messages.h"

namespace gpuward::agent {

/// One reason why a GPU is not healthy, with the health that the reason implies.
struct DriverFinding {
  Health health;
  HealthReason reason;
  /// If the finding lasts this long, the GPU's health becomes failed.
  std::optional<std::chrono::seconds> fails_after = {};
};

DriverFinding FindingForFault(Vendor vendor, const wire::GpuFault& fault);

/// Returns the finding for a known GPU that this driver no longer lists.
DriverFinding FindingForVanished(const DriverStatus& driver);

/// Returns the findings that one sample shows by itself, such as a request for a reset.
std::vector<DriverFinding> FindingsIn(const Readings& readings);

}  // namespace gpuward::agent
