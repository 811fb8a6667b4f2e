// The routes that have files of their own.
#pragma once

#include "agent/routes/call.h"

namespace gpuward::agent::routes {

// history.cc
Outcome<> Stats(const Call& call);
Outcome<> SeriesOverTime(const Call& call);

// jobs.cc
Outcome<> Jobs(const Call& call);
Outcome<> StartJob(const Call& call);
Outcome<> StopJob(const Call& call);
Outcome<> Attend(const Call& call);

// processes.cc
Outcome<> Processes(const Call& call);

// health.cc
Outcome<> NodeHealth(const Call& call);
Outcome<> Events(const Call& call);
Outcome<> EventStream(const Call& call);

// control.cc
Outcome<> RunCommand(const Call& call);
Outcome<> Audit(const Call& call);
Outcome<> PauseForGpuOperator(const Call& call);
Outcome<> ResumeAfterGpuOperator(const Call& call);
Outcome<> Enrolled(const Call& call);

}  // namespace gpuward::agent::routes
