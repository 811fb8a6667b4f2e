// The `NodeSource` whose nodes are reached through the fleet's server. Only gpuward-fleet and
// gpuward-top link this folder, because it needs TLS.
#pragma once

#include <memory>

#include "api/fleet_client.h"
#include "cli/options.h"
#include "cli/source/node_source.h"

namespace gpuward::cli {

/// Finds the server and the token from the flags, the environment and the config file.
Result<api::FleetClient> OpenFleetClient(const CommonOptions& common);

/// Returns a node's snapshot, with its times converted to this machine's clock.
Result<Node> ReadFleetNode(api::FleetClient& client, const std::string& name,
                           const api::QueryParameters& parameters);

/// `client` and `common` must outlive the source.
std::unique_ptr<NodeSource> NewFleetSource(api::FleetClient& client, const CommonOptions& common);

}  // namespace gpuward::cli
