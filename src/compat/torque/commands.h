// Runs TORQUE's commands against the fleet's server. The functions block, and are for a program
// with one thread.
#pragma once

#include "api/fleet_client.h"
#include "compat/torque/arguments.h"

namespace gpuward::compat {

/// Creates a client from the config file and the environment. A non-empty `server` overrides the
/// configured server.
Result<api::FleetClient> ConnectToFleet(const std::string& server = {});

/// Runs qgpumode or qgpureset, and returns the exit status that TORQUE's command would.
int ChangeGpu(const GpuRequest& request);
/// Runs pbsnodes, and returns the exit status that TORQUE's command would.
int PbsNodes(const NodesRequest& request);

/// Returns the node's gpu_status attribute. It is empty if the node is not connected or has
/// reported no GPU.
std::string GpuStatus(const NodeView& node);

}  // namespace gpuward::compat
