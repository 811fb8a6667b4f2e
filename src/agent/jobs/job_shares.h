// Decides whose each process is, and whose the idle time, among the jobs that hold one device.
#pragma once

#include <cstdint>
#include <map>

#include "usage/job.h"
#include "usage/meter.h"

namespace gpuward::agent {

/// The scheduler's job that the process's cgroup names, or null.
const Owner* JobOf(const Process& process);

/// Batch jobs divide a device among themselves, and so do the jobs that people start. Anybody can
/// start one of the latter, so they never change what a batch job is charged. Each job is counted
/// once, which keeps a round's cost linear in their number.
class JobShares {
 public:
  void Add(const Job& job);

  /// `job` is one of those that were added. The result refers to it and to this object.
  Attribution StakeOf(const Job& job) const;

 private:
  struct UsersJobs {
    double manual = 0;
    double batch = 0;
    double batch_without_cgroup = 0;
  };

  UsersJobs JobsOf(std::uint32_t uid) const;
  double BatchStakeIn(const Process& process, const Job& job) const;
  double ManualStakeInUser(std::uint32_t uid, const Job& job) const;
  double StakeInIdleTime(const Job& job) const;

  double manual_ = 0;
  double batch_ = 0;
  std::map<std::uint32_t, UsersJobs> users_;
};

}  // namespace gpuward::agent
