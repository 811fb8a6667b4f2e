// The agent's larger route handlers, by the file that defines them. The table in routes.cc gives
// each handler's path and parameters. Handlers run on the event loop.
#pragma once

#include "agent/routes/request.h"

namespace gpuward::agent::routes {

// history.cc
Result<net::Response> Stats(const AgentRequest& request);
Result<net::Response> HistorySeries(const AgentRequest& request);

// jobs.cc
Result<net::Response> Jobs(const AgentRequest& request);
Result<net::Response> StartJob(const AgentRequest& request);
Result<net::Response> StopJob(const AgentRequest& request);
/// Keeps fast sampling on. With the parameter `round`, it answers only after a fresh round.
Result<net::Response> SampleFaster(const AgentRequest& request);

// processes.cc
Result<net::Response> Processes(const AgentRequest& request);

// health.cc
Result<net::Response> NodeHealth(const AgentRequest& request);
Result<net::Response> Events(const AgentRequest& request);
Result<net::Response> EventStream(const AgentRequest& request);

// control.cc
Result<net::Response> RunCommand(const AgentRequest& request);
Result<net::Response> Audit(const AgentRequest& request);
Result<net::Response> PauseForGpuOperator(const AgentRequest& request);
Result<net::Response> ResumeAfterGpuOperator(const AgentRequest& request);
Result<net::Response> ReloadEnrolment(const AgentRequest& request);

}  // namespace gpuward::agent::routes
