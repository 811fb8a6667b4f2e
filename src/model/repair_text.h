// The words about repairs that the commands and the API share. These functions do no I/O.
#pragma once

#include <string>
#include <vector>

#include "model/breaker_status.h"
#include "model/repair_list.h"

namespace gpuward {

/// Returns the repair's message, with a remark if the repair may since have gone further.
std::string DetailsOf(const ListedRepair& listed);

/// The breaker's state in words. No text ends in a full stop.
struct BreakerText {
  /// Says whether repairs may go ahead. If they may not, "since" and a time can follow it.
  std::string summary = {};
  std::vector<std::string> details = {};
  std::string action = {};  ///< What the operator should do. It is empty if repairs may go ahead.
};
BreakerText DescribeBreaker(const BreakerStatus& status);

}  // namespace gpuward
