// What gpuward's own programs ask of an agent over its Unix socket. The /internal routes are not
// public.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"
#include "net/http/client.h"

namespace gpuward::api {

inline constexpr std::string_view kStatsRoute = "/v1/stats";
inline constexpr std::string_view kJobsRoute = "/v1/jobs";
inline constexpr std::string_view kEventsRoute = "/v1/events";
inline constexpr std::string_view kCommandsRoute = "/v1/commands";
inline constexpr std::string_view kAuditRoute = "/v1/audit";
inline constexpr std::string_view kSnapshotRoute = "/internal/snapshot";
inline constexpr std::string_view kGpuInventoryRoute = "/internal/roll";
inline constexpr std::string_view kYieldRoute = "/internal/yield";
inline constexpr std::string_view kAttendRoute = "/internal/attend";
inline constexpr std::string_view kStartJobRoute = "/internal/start-job";
inline constexpr std::string_view kStopJobRoute = "/internal/stop-job";
inline constexpr std::string_view kEnrolledRoute = "/internal/enrolled";
inline constexpr std::string_view kOperatorPauseRoute = "/internal/gpu-operator-pause";
inline constexpr std::string_view kOperatorResumeRoute = "/internal/gpu-operator-resume";

/// A client that accepts this gets encoded records in place of JSON.
inline constexpr std::string_view kRecordsType = "application/vnd.gpuward.records";

using Parameters = std::vector<std::pair<std::string_view, std::string>>;

/// "a=1&b=2".
std::string QueryOf(const Parameters& parameters);

/// Whether the job, GPU or route that a request named does not exist.
inline bool IsNotFound(const Error& error) { return HttpStatusOf(error.code) == 404; }

/// Returns the error that a problem document describes. An unknown code becomes `kRefused`.
Error FromProblem(const net::Reply& reply);

/// Gives the encoded answer. A refusal is an error with the agent's code and message.
Result<std::string> Ask(const std::string& socket, std::string_view method, std::string_view route,
                        const Parameters& parameters, std::chrono::milliseconds timeout);

/// The encoded snapshot, with the processes that the caller may see.
Result<std::string> FetchSnapshot(const std::string& socket);

/// Asks an on-demand agent to leave now. Fails for a real agent, or for another user's.
Result<> AskToYield(const std::string& socket);

}  // namespace gpuward::api
