// The server's route handlers, by the file that defines them. The table of routes gives each
// handler's path, parameters and role. Handlers run on the event loop.
#pragma once

#include "server/routes/request.h"

namespace gpuward::server::routes {

// fleet.cc
AsyncResponse Nodes(const ServerRequest& request);
AsyncResponse OneNode(const ServerRequest& request);
AsyncResponse Differences(const ServerRequest& request);
AsyncResponse Summary(const ServerRequest& request);
AsyncResponse Map(const ServerRequest& request);
AsyncResponse Metrics(const ServerRequest& request);
AsyncResponse Targets(const ServerRequest& request);

// node.cc
AsyncResponse Gpus(const ServerRequest& request);
AsyncResponse Processes(const ServerRequest& request);
AsyncResponse NodeHealth(const ServerRequest& request);
AsyncResponse Topology(const ServerRequest& request);
AsyncResponse Events(const ServerRequest& request);
AsyncResponse Diag(const ServerRequest& request);
AsyncResponse Stats(const ServerRequest& request);
AsyncResponse History(const ServerRequest& request);

// jobs_and_usage.cc
AsyncResponse Jobs(const ServerRequest& request);
AsyncResponse JobsAsCsv(const ServerRequest& request);
AsyncResponse OneJob(const ServerRequest& request);
AsyncResponse UsageByOwner(const ServerRequest& request);
AsyncResponse UsageAsCsv(const ServerRequest& request);

// cards.cc
AsyncResponse Card(const ServerRequest& request);

// searches.cc
AsyncResponse AuditPage(const ServerRequest& request);
AsyncResponse DiagPage(const ServerRequest& request);

// repairs.cc
AsyncResponse Repairs(const ServerRequest& request);
AsyncResponse Breaker(const ServerRequest& request);
AsyncResponse ResetBreaker(const ServerRequest& request);

// commands.cc
AsyncResponse RunCommand(const ServerRequest& request);
AsyncResponse Audit(const ServerRequest& request);

// node_changes.cc
AsyncResponse Declare(const ServerRequest& request);
AsyncResponse Drain(const ServerRequest& request);
AsyncResponse Resume(const ServerRequest& request);
AsyncResponse Revoke(const ServerRequest& request);
AsyncResponse Remove(const ServerRequest& request);

// notifications.cc
AsyncResponse ListNotificationTargets(const ServerRequest& request);
AsyncResponse AddNotificationTarget(const ServerRequest& request);
AsyncResponse TestNotificationTarget(const ServerRequest& request);
AsyncResponse RemoveNotificationTarget(const ServerRequest& request);

// tokens.cc
AsyncResponse ListTokens(const ServerRequest& request);
AsyncResponse CreateToken(const ServerRequest& request);
AsyncResponse RevokeToken(const ServerRequest& request);
AsyncResponse Join(const ServerRequest& request);

}  // namespace gpuward::server::routes
