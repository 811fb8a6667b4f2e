// What a fault or a reading says of a GPU's health.
#pragma once

#include <vector>

#include "model/node.h"
#include "snapshot/messages.h"

namespace gpuward::agent {

struct Finding {
  Health health;
  Reason reason;
  std::optional<std::chrono::seconds> fails_after =
      {};  ///< If it lasts so long, the GPU has failed.
};

/// `last_xid` is 0 if the GPU has raised none.
Finding FindingFor(Vendor vendor, const snapshot::Fault& fault, int last_xid);

/// For a known GPU that this driver no longer lists.
Finding FindingForVanished(const DriverStatus& driver);

/// Only what the driver itself states. None of it is remembered once the driver stops saying so.
std::vector<Finding> FindingsIn(Vendor vendor, const Readings& readings);

}  // namespace gpuward::agent
