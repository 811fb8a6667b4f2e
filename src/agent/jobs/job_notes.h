// Reads the notes that a scheduler's hooks leave in the runtime directory. The hooks are the
// prolog, which runs before a job, and the epilog, which runs after it. A note lets the agent
// record the start or the end of a job even if no agent answered the hook.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>

#include "agent/jobs/job_tracker.h"

namespace gpuward::agent {

/// Returns the time since boot at which the job's epilog ran, if the epilog has left a note.
std::optional<std::chrono::nanoseconds> NotedEnd(const std::string& runtime_dir, const Job& job);

/// Ends the jobs whose epilogs got no answer, and starts the jobs whose prologs got none. It
/// removes the prologs' notes. `next_serial` returns the serial number for a new job.
void ApplyJobNotes(const std::string& runtime_dir, const Node& node, JobTracker& jobs,
                   const std::function<std::int64_t()>& next_serial);

}  // namespace gpuward::agent
