// TORQUE's commands, on the fleet's server. Each gives the exit status that TORQUE's would.
#pragma once

#include "api/fleet_client.h"
#include "compat/torque/arguments.h"

namespace gpuward::compat {

/// By the config file and the environment. `server` overrules them if it is not empty.
Result<api::FleetClient> Connect(const std::string& server = {});

/// qgpumode and qgpureset.
int ChangeGpu(const GpuRequest& request);
int PbsNodes(const NodesRequest& request);

/// The value of a node's gpu_status. Empty if it has reported no GPU, or is not connected.
std::string GpuStatus(const NodeView& node);

}  // namespace gpuward::compat
