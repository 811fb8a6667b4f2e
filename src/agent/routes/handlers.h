// The routes that have files of their own.
#pragma once

#include "agent/routes/call.h"

namespace gpuward::agent::routes {

// history.cc
RouteResult<> Stats(const Call& call);
RouteResult<> SeriesOverTime(const Call& call);

// jobs.cc
RouteResult<> Jobs(const Call& call);
RouteResult<> StartJob(const Call& call);
RouteResult<> StopJob(const Call& call);
RouteResult<> Attend(const Call& call);

// processes.cc
RouteResult<> Processes(const Call& call);

// health.cc
RouteResult<> NodeHealth(const Call& call);
RouteResult<> Events(const Call& call);
RouteResult<> EventStream(const Call& call);

// control.cc
RouteResult<> RunCommand(const Call& call);
RouteResult<> Audit(const Call& call);
RouteResult<> PauseForGpuOperator(const Call& call);
RouteResult<> ResumeAfterGpuOperator(const Call& call);
RouteResult<> Enrolled(const Call& call);

}  // namespace gpuward::agent::routes
