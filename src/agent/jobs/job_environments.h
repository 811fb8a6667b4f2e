// Finds what Slurm tells a job but not the job's prolog: the job's name and, before Slurm 22.05,
// its account. They are read from the environment of one of the job's processes, which costs the
// job no time and Slurm's controller no request.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/system/worker.h"
#include "usage/job.h"

namespace gpuward::agent {

/// The values of SLURM_JOB_NAME and SLURM_JOB_ACCOUNT. The job's user can choose both.
struct JobEnvironment {
  std::string name;
  std::string account;
};

/// Returns the environment of the job's oldest process that has the job's name. The call waits for
/// the memory lock of each process that it reads, and a stuck process may hold that lock for ever.
std::optional<JobEnvironment> FindJobEnvironment(const std::string& proc_root, const Job& job);

/// Searches for each job on a thread of its own, so that a stuck process delays neither the agent
/// nor another job's name. Use it from one thread.
class JobEnvironments {
 public:
  explicit JobEnvironments(std::string proc_root) : proc_root_(std::move(proc_root)) {}

  /// Fills in what has been found for each Slurm job that has no name, without blocking. `running`
  /// must have all the running jobs, because the search for any other job ends.
  void Fill(std::span<Job> running);

 private:
  struct Answer;
  struct Search {
    std::shared_ptr<Answer> answer;  // The thread gives up once this has been destroyed.
    Worker worker;
  };

  std::string proc_root_;
  std::map<std::int64_t, Search> searches_;  // The key is the job's serial number.
};

}  // namespace gpuward::agent
