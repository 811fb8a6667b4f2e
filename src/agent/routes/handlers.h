// The agent's larger route handlers, by the file that defines them. The table in routes.cc gives
// each handler's path and parameters. Handlers run on the event loop.
#pragma once

#include "agent/routes/request.h"

namespace gpuward::agent::routes {

// history.cc
Result<net::HttpResponse> Stats(const AgentRequest& request);
Result<net::HttpResponse> HistorySeries(const AgentRequest& request);

// jobs.cc
Result<net::HttpResponse> Jobs(const AgentRequest& request);
Result<net::HttpResponse> StartJob(const AgentRequest& request);
Result<net::HttpResponse> StopJob(const AgentRequest& request);
/// Keeps fast sampling on. With the parameter `round`, it answers only after a fresh round.
Result<net::HttpResponse> SampleFaster(const AgentRequest& request);

// usage.cc
Result<net::HttpResponse> UsageByOwner(const AgentRequest& request);

// processes.cc
Result<net::HttpResponse> Processes(const AgentRequest& request);

// measured_blocks.cc
Result<net::HttpResponse> RenewBlock(const AgentRequest& request);
Result<net::HttpResponse> EndBlock(const AgentRequest& request);

// health.cc
Result<net::HttpResponse> NodeHealth(const AgentRequest& request);
Result<net::HttpResponse> Events(const AgentRequest& request);
Result<net::HttpResponse> EventStream(const AgentRequest& request);

// cordon.cc
Result<net::HttpResponse> ReportCordon(const AgentRequest& request);

// signals.cc
Result<net::HttpResponse> RecordSignal(const AgentRequest& request);

// diag.cc
Result<net::HttpResponse> Diag(const AgentRequest& request);

// control.cc
Result<net::HttpResponse> RunCommand(const AgentRequest& request);
Result<net::HttpResponse> Audit(const AgentRequest& request);
Result<net::HttpResponse> PauseForGpuOperator(const AgentRequest& request);
Result<net::HttpResponse> ResumeAfterGpuOperator(const AgentRequest& request);
Result<net::HttpResponse> ReloadEnrolment(const AgentRequest& request);

}  // namespace gpuward::agent::routes
