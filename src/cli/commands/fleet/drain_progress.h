// Follows `nodes drain` and `nodes resume` from the server to the nodes' schedulers.
#pragma once

#include <string>
#include <vector>

#include "api/fleet_client.h"
#include "model/fleet.h"

namespace gpuward::cli {

/// Updates `nodes` until each connected node has reported what its scheduler did with the drain or
/// the resumption, or until ten seconds have passed. `hosts` is a host list that covers `nodes`.
void AwaitSchedulers(api::FleetClient& client, const std::string& hosts,
                     std::vector<NodeView>& nodes);

/// Updates `nodes` until all are drained and have no job left. Fails if one is resumed or removed.
Result<> AwaitLastJobs(api::FleetClient& client, const std::string& hosts,
                       std::vector<NodeView>& nodes);

/// Returns lines that say what the schedulers did. Nodes with the same outcome share a line.
std::string ShowSchedulerOutcomes(const std::vector<NodeView>& nodes);

}  // namespace gpuward::cli
