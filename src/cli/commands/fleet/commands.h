// The commands that exist only for a fleet. They manage the server's nodes and tokens.
#pragma once

#include "api/fleet_client.h"
#include "cli/command_line.h"

namespace gpuward::cli {

// nodes.cc
Result<ExitStatus> ListNodes(api::FleetClient& client, const DelegatedCommand& call);
Result<ExitStatus> DeclareNodes(api::FleetClient& client, const DelegatedCommand& call);
/// Runs `nodes drain`, `nodes resume`, `nodes revoke` or `nodes remove`.
Result<ExitStatus> ChangeNodeState(api::FleetClient& client, const DelegatedCommand& call);

// diff.cc
Result<ExitStatus> CompareNodes(api::FleetClient& client, const DelegatedCommand& call);

// card.cc
Result<ExitStatus> ShowCard(api::FleetClient& client, const DelegatedCommand& call);

// tokens.cc
Result<ExitStatus> CreateToken(api::FleetClient& client, const DelegatedCommand& call);
Result<ExitStatus> ListTokens(api::FleetClient& client, const DelegatedCommand& call);
Result<ExitStatus> RevokeToken(api::FleetClient& client, const DelegatedCommand& call);
Result<ExitStatus> JoinFleet(api::FleetClient& client, const DelegatedCommand& call);

}  // namespace gpuward::cli
