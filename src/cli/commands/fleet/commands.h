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

// notify.cc
Result<ExitStatus> AddNotificationTarget(api::FleetClient& client, const DelegatedCommand& call);
Result<ExitStatus> ListNotificationTargets(api::FleetClient& client, const DelegatedCommand& call);
Result<ExitStatus> TestNotificationTarget(api::FleetClient& client, const DelegatedCommand& call);
Result<ExitStatus> RemoveNotificationTarget(api::FleetClient& client, const DelegatedCommand& call);
/// Runs `notify test` without a server. Returns nothing if the target is not in this node's config,
/// or if an option names the server.
Result<std::optional<ExitStatus>> TestTargetInConfig(const DelegatedCommand& call);

// breaker.cc
Result<ExitStatus> ShowOrResetBreaker(api::FleetClient& client, const DelegatedCommand& call);

// tokens.cc
Result<ExitStatus> CreateToken(api::FleetClient& client, const DelegatedCommand& call);
Result<ExitStatus> ListTokens(api::FleetClient& client, const DelegatedCommand& call);
Result<ExitStatus> RevokeToken(api::FleetClient& client, const DelegatedCommand& call);
Result<ExitStatus> JoinFleet(api::FleetClient& client, const DelegatedCommand& call);

}  // namespace gpuward::cli
