// The commands that need the fleet's server.
#pragma once

#include "api/fleet_client.h"
#include "cli/command_line.h"

namespace gpuward::cli::fleet {

using api::FleetClient;

// on_nodes.cc: those that take --node.
Result<ExitStatus> List(FleetClient& client, const FleetCall& call);
Result<ExitStatus> ShowHealth(FleetClient& client, const FleetCall& call);
Result<ExitStatus> Events(FleetClient& client, const FleetCall& call);
Result<ExitStatus> Audit(FleetClient& client, const FleetCall& call);
Result<ExitStatus> Control(FleetClient& client, const FleetCall& call);

// nodes.cc
Result<ExitStatus> Nodes(FleetClient& client, const FleetCall& call);
Result<ExitStatus> Declare(FleetClient& client, const FleetCall& call);
/// Drain, resume, revoke and remove.
Result<ExitStatus> Decide(FleetClient& client, const FleetCall& call);

// tokens.cc
Result<ExitStatus> CreateToken(FleetClient& client, const FleetCall& call);
Result<ExitStatus> ListTokens(FleetClient& client, const FleetCall& call);
Result<ExitStatus> RevokeToken(FleetClient& client, const FleetCall& call);
Result<ExitStatus> JoinFleet(FleetClient& client, const FleetCall& call);

}  // namespace gpuward::cli::fleet
