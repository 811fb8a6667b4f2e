// The rules that turn a job's readings into diagnoses. docs/diagnoses.md states each rule for
// users. They are pure functions, and a missing reading never counts as evidence.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "usage/diagnosis/series.h"
#include "usage/summary.h"

namespace gpuward {

// These two compare all the GPUs of a job. `parts` has one item for each node, and is not empty.
std::optional<Diagnosis> FindStuck(std::span<const JobActivity> parts);
std::optional<Diagnosis> FindStraggler(std::span<const JobActivity> parts);

/// Returns what `FindStuck` and `FindStraggler` find.
std::vector<Diagnosis> CompareGpus(std::span<const JobActivity> parts);

/// Whether the job's processes are getting on with something while its GPUs do no work, such as a
/// checkpoint or an evaluation on the CPUs. `spinning_gpus` counts this node's only.
bool ShowsProgress(const ProcessLoad& load, int spinning_gpus);

/// Judges the last few minutes on one node.
std::optional<Diagnosis> FindInputBound(std::span<const DeviceSeries> devices,
                                        const std::deque<HostPoint>& host,
                                        const TimeScales& scales);

/// One of a job's devices, with all of the job's use of it so far.
struct UsedDevice {
  JobGpu gpu;
  const UsageAccount* account = nullptr;
  /// Whether the job is known to hold the device and has never been seen to work on it.
  bool may_be_unused = false;
  std::optional<double> memory_total_bytes = {};
  double others_memory_bytes = 0;  ///< What processes outside the job hold now.
  double peak_memory_bytes = 0;    ///< The whole device's, while the job had a process on it.
  double power_limit_watts = NAN;
  bool power_limit_is_lowered = false;  ///< The limit is below the GPU's default.
};

/// A job's totals on one node. It points into the job's summary.
struct JobTotals {
  const UsageSummary& summary;
  std::vector<UsedDevice> devices;
  TimeScales scales;
};

// These judge the whole of a job's time so far.
std::optional<Diagnosis> FindUnusedGpu(const JobTotals& job);
std::optional<Diagnosis> FindThrottled(const JobTotals& job);
std::optional<Diagnosis> FindMemoryGrowing(const JobTotals& job);
std::optional<Diagnosis> FindNearMemoryLimit(const JobTotals& job);
std::optional<Diagnosis> FindSmallerProfile(const JobTotals& job);

}  // namespace gpuward
