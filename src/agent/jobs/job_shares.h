// Decides how the processes and the idle time of one device are attributed to the jobs that hold
// the device.
#pragma once

#include <cstdint>
#include <map>

#include "usage/job.h"
#include "usage/meter.h"

namespace gpuward::agent {

/// Returns the scheduler's job that the process's cgroup names, or null.
const Owner* JobOf(const Process& process);

/// The jobs that hold one device. Batch jobs divide the device among themselves, and manual jobs
/// separately divide it among themselves. Anybody can start a manual job, so manual jobs never
/// change what a batch job is charged. Pods and other observed jobs divide the device only while no
/// batch job holds it, because a scheduler may itself run in a pod. Only counts of jobs are kept,
/// so that the cost of a round is linear in the number of jobs.
class JobShares {
 public:
  void Add(const Job& job);

  /// Returns the job's share of each process and of the idle time. `job` must have been added. The
  /// result refers to `job` and to this object.
  Attribution AttributionOf(const Job& job) const;

  /// Returns the job's share of the device's time, and of its energy while it has no process.
  double ShareOfIdleTime(const Job& job) const;

 private:
  /// How many jobs of each kind one user has on the device.
  struct UsersJobs {
    double manual = 0;
    double batch = 0;
    double batch_without_cgroup = 0;
  };

  UsersJobs JobsOf(std::uint32_t uid) const;
  double BatchShareOfProcess(const Process& process, const Job& job) const;
  double ManualShareOfUser(std::uint32_t uid, const Job& job) const;
  double ObservedShareOfProcess(const Process& process, const Job& job) const;

  double observed_ = 0;
  double manual_ = 0;
  double batch_ = 0;
  std::map<std::uint32_t, UsersJobs> users_;
};

}  // namespace gpuward::agent
