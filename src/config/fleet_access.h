// How a command finds its fleet's server, and who it says that it is.
#pragma once

#include <string>

#include "config/config.h"

namespace gpuward::config {

struct FleetAccess {
  std::string servers;
  std::string token;
  std::string authorities;  ///< In PEM. Empty unless a file is named.
};

/// On a server's own host, what is not given comes from the files that it has left.
Result<FleetAccess> FindFleet(const Config& config);

}  // namespace gpuward::config
