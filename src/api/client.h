// The client with which gpuward's own programs call an agent over its Unix socket, and the paths of
// the agent's routes. Each call blocks on a connection of its own, so any thread may make one.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/response.h"
#include "base/error.h"
#include "net/http/client.h"

namespace gpuward::api {

inline constexpr std::string_view kStatsRoute = "/v1/stats";
inline constexpr std::string_view kJobsRoute = "/v1/jobs";
inline constexpr std::string_view kFleetJobRoute = "/v1/job";
inline constexpr std::string_view kUsageRoute = "/v1/usage";
inline constexpr std::string_view kEventsRoute = "/v1/events";
inline constexpr std::string_view kCommandsRoute = "/v1/commands";
inline constexpr std::string_view kAuditRoute = "/v1/audit";
inline constexpr std::string_view kDiagRoute = "/v1/diag";
inline constexpr std::string_view kSnapshotRoute = "/internal/snapshot";
inline constexpr std::string_view kFleetProcessesRoute = "/internal/fleet-processes";
inline constexpr std::string_view kGpuInventoryRoute = "/internal/roll";
inline constexpr std::string_view kExitRoute = "/internal/yield";
inline constexpr std::string_view kFastSamplingRoute = "/internal/attend";
inline constexpr std::string_view kStartJobRoute = "/internal/start-job";
inline constexpr std::string_view kStopJobRoute = "/internal/stop-job";
inline constexpr std::string_view kEnrolledRoute = "/internal/enrolled";
inline constexpr std::string_view kOperatorPauseRoute = "/internal/gpu-operator-pause";
inline constexpr std::string_view kOperatorResumeRoute = "/internal/gpu-operator-resume";

/// The names and values that a client sends.
using QueryParameters = std::vector<std::pair<std::string_view, std::string>>;

/// Returns an escaped query, such as "a=1&b=2".
std::string QueryOf(const QueryParameters& parameters);

/// Whether the job, GPU or route that a request named does not exist.
inline bool IsNotFound(const Error& error) { return HttpStatusOf(error.code) == 404; }

/// Returns the error that a problem document describes. An unknown code becomes `kRefused`.
Error ErrorFromProblem(const net::ClientResponse& reply);

/// Sends a request to the agent, and returns the response's body as binary records
/// (`kRecordsType`). If the agent refuses the request, the error has the agent's code and message.
Result<std::string> CallAgent(const std::string& socket, std::string_view method,
                              std::string_view route, const QueryParameters& parameters,
                              std::chrono::milliseconds timeout);

/// Returns the encoded snapshot, with the processes that the caller may see.
Result<std::string> FetchSnapshot(const std::string& socket);

/// Asks an on-demand agent to exit. A permanent agent refuses, and so does another user's agent.
Result<> AskAgentToExit(const std::string& socket);

}  // namespace gpuward::api
