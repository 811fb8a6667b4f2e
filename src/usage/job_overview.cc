#include "usage/job_overview.h"

#include <algorithm>

#include "usage/meter.h"

namespace gpuward {
namespace {

void AddIfKnown(std::optional<double>& sum, std::optional<double> amount) {
  if (amount) sum = sum.value_or(0) + *amount;
}

void AddUtilization(JobOverview& overview, double mean, double seconds) {
  if (seconds <= 0) return;
  overview.utilization_known_seconds += seconds;
  const double earlier = overview.mean_utilization.value_or(0);
  overview.mean_utilization =
      earlier + (mean - earlier) * seconds / overview.utilization_known_seconds;
}

/// A job is running for as long as any part is. After that, the least regular end counts.
JobState StateOfBoth(JobState a, JobState b) {
  return a == JobState::kRunning || b == JobState::kRunning ? JobState::kRunning : std::max(a, b);
}

}  // namespace

JobOverview OverviewOf(const Job& job, const std::string& node) {
  const UsageSummary& summary = job.summary;
  JobOverview overview{job.kind,   job.id,    job.run,       job.name,    job.uid, job.user,
                       job.labels, job.state, summary.start, summary.end, {node}};
  overview.gpu_hours = GpuHours(summary);
  overview.idle_gpu_hours = IdleGpuHours(summary);
  overview.energy_joules = EnergyOf(summary);
  overview.fault_count = summary.fault_count;
  for (const UsageAccount& account : summary.accounts) {
    if (IsIncludedInWholeGpu(summary, account)) continue;
    ++overview.devices;
    const Statistic& utilization = account.usage[Metric::kUtilization];
    AddUtilization(overview, utilization.mean, utilization.seconds * account.size);
    if (const Statistic& memory = account.usage[Metric::kMemoryUsed]; memory.seconds > 0)
      overview.peak_memory_bytes = std::max(overview.peak_memory_bytes.value_or(0), memory.max);
  }
  return overview;
}

void JobOverview::Add(const JobOverview& part) {
  run = std::max(run, part.run);
  // A node may have withheld the user and the name, or may not have learned them.
  if (name.empty()) name = part.name;
  if (uid == kNoUid) uid = part.uid;
  if (user.empty()) user = part.user;
  for (const auto label : {&JobLabels::account, &JobLabels::partition, &JobLabels::workload}) {
    if ((labels.*label).empty()) labels.*label = part.labels.*label;
  }
  state = StateOfBoth(state, part.state);
  start = std::min(start, part.start);
  end = std::max(end, part.end);
  nodes.insert(nodes.end(), part.nodes.begin(), part.nodes.end());
  devices += part.devices;
  gpu_hours += part.gpu_hours;
  AddIfKnown(idle_gpu_hours, part.idle_gpu_hours);
  AddIfKnown(energy_joules, part.energy_joules);
  AddUtilization(*this, part.mean_utilization.value_or(0), part.utilization_known_seconds);
  peak_memory_bytes = std::max(peak_memory_bytes, part.peak_memory_bytes);
  fault_count += part.fault_count;
  simulated = simulated || part.simulated;
}

bool JobQuery::Admits(const Job& job) const {
  return (!id || job.id == id) && (!run || job.run == run) && (!user || job.BelongsToUser(*user)) &&
         (!account || job.labels.account == account) &&
         (!pod_namespace || job.labels.pod_namespace == pod_namespace) && job.summary.end >= from &&
         job.summary.start < to;
}

}  // namespace gpuward
