// A job's identity and totals, without its GPUs' details: one row of `gpuward job list`. In a
// fleet, a job has a part on each of its nodes, and its overview adds up those parts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "usage/job.h"

namespace gpuward {

struct JobOverview {
  /// Adds another node's part of the same job.
  void Add(const JobOverview& part);

  double Seconds() const { return std::chrono::duration<double>(end - start).count(); }

  JobKind kind = JobKind::kManual;
  std::string id = {};
  int run = 0;
  std::string name = {};
  std::uint32_t uid = kNoUid;
  std::string user = {};
  JobLabels labels = {};
  JobState state = JobState::kRunning;
  WallTime start = {};
  WallTime end = {};
  std::vector<std::string> nodes = {};
  int devices = 0;  ///< The number of whole GPUs and of partitions that are held by themselves.
  double gpu_hours = 0;
  std::optional<double> idle_gpu_hours = {};
  std::optional<double> energy_joules = {};
  std::optional<double> mean_utilization = {};
  double utilization_known_seconds = 0;          ///< The weight of `mean_utilization`.
  std::optional<double> peak_memory_bytes = {};  ///< The highest on any one device.
  std::int64_t fault_count = 0;
  bool simulated = false;
};

JobOverview OverviewOf(const Job& job, const std::string& node);

/// One page of a fleet's jobs.
struct FleetJobList {
  std::vector<JobOverview> jobs = {};
  /// The selected nodes whose latest jobs the server lacks, as in a `UsageReport`.
  std::vector<std::string> incomplete_nodes = {};
};

/// One node's record of a job.
struct JobPart {
  std::string node;
  Job job;
};

/// A job with the details of all its nodes.
struct FleetJob {
  JobOverview overview = {};
  std::vector<JobPart> parts = {};
  /// The nodes on which the job was running when they were last connected, and which are not now.
  std::vector<std::string> incomplete_nodes = {};
  int other_matches = 0;  ///< How many older jobs or runs match the same query.
};

/// The order of a list of jobs. The newest, the largest or the most wasteful job comes first.
enum class JobOrder : std::uint8_t { kStart, kGpuHours, kWaste, kEnergy };
constexpr auto EnumNamesOf(JobOrder) { return NameList("start", "gpu_hours", "waste", "energy"); }

/// Selects and orders jobs. A job must match every member that is set.
struct JobQuery {
  bool Admits(const Job& job) const;

  std::optional<std::string> id = {};
  std::optional<std::int64_t> run = {};
  std::optional<std::string> user = {};  ///< A user's name or numeric ID.
  std::optional<std::string> account = {};
  std::optional<std::string> pod_namespace = {};
  // Some of the job's time must fall into this period.
  WallTime from = {};
  WallTime to = WallTime::max();
  JobOrder order = JobOrder::kStart;
  std::size_t offset = 0;  ///< How many matching jobs to skip.
  std::size_t limit = 100;
};

}  // namespace gpuward
