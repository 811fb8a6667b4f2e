// The notes that a scheduler's hooks leave in the runtime directory when no agent answers them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "usage/job.h"

namespace gpuward::agent {

/// When, since boot, the job's epilog ran. None if it has left no note.
std::optional<std::chrono::nanoseconds> NotedEnd(const std::string& runtime_dir, const Job& job);

/// Removes the prologs' notes, and gives the jobs in those that are from this boot.
std::vector<Job> TakeNotedStarts(const std::string& runtime_dir, const std::string& boot_id);

}  // namespace gpuward::agent
