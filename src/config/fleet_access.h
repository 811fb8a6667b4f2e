// Finds the address of the fleet's server, and the credentials that a client presents to it.
#pragma once

#include <string>

#include "config/config.h"

namespace gpuward::config {

/// What a client needs in order to send requests to the fleet's server.
struct FleetAccess {
  std::string servers;  ///< The URLs of the server's replicas, separated by commas.
  std::string token;
  std::string authorities;  ///< The PEM certificates from `ca_file`, if that is set.
};

/// Reads the settings and the files that they name. On the server's own host, the URL and the token
/// default to those in its state directory.
Result<FleetAccess> FindFleetAccess(const Config& config);

}  // namespace gpuward::config
