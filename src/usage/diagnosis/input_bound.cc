#include <algorithm>

#include <fmt/core.h>

#include "usage/diagnosis/activity.h"
#include "usage/diagnosis/rules.h"
#include "usage/diagnosis/wording.h"

namespace gpuward {
namespace {

constexpr float kMinUtilization = 0.03F;
constexpr float kMaxUtilization = 0.8F;
constexpr float kMaxUtilizationVariation = 0.2F;
constexpr double kMinSaturation = 0.9;
constexpr double kMinThrottledRatio = 0.25;
constexpr double kMinIoWaitRatio = 0.3;

/// Whether the GPU waits for about the same share of every bin. A checkpoint or an evaluation
/// empties some bins and leaves the others full.
bool WaitsRegularly(const std::vector<ActivityPoint>& bins) {
  const float mean = MeanOf(bins)[Signal::kUtilization];
  return mean <= kMaxUtilization && std::ranges::all_of(bins, [&](const ActivityPoint& bin) {
           const float utilization = bin[Signal::kUtilization];
           return utilization >= kMinUtilization &&
                  std::abs(utilization - mean) <= kMaxUtilizationVariation;
         });
}

/// Returns NaN for a figure that was missing at any time.
ProcessLoad MeanLoadSince(const std::deque<HostPoint>& host, WallTime since) {
  constexpr std::array kFigures{&ProcessLoad::cpu_cores, &ProcessLoad::limit_cores,
                                &ProcessLoad::throttled_ratio, &ProcessLoad::io_wait_ratio};
  ProcessLoad mean{0, 0, 0, 0, 0};
  for (const auto& [end, load] : host) {
    if (end <= since) continue;
    mean.seconds += load.seconds;
    for (const auto figure : kFigures)
      mean.*figure += (load.*figure - mean.*figure) * load.seconds / mean.seconds;
  }
  return mean;
}

/// Completes the diagnosis. Returns false if nothing on the host explains the waiting.
bool AddCause(Diagnosis& diagnosis, const ProcessLoad& load) {
  if (load.throttled_ratio >= kMinThrottledRatio) {
    diagnosis.evidence += fmt::format("its cgroup's CPU limit throttled the job {} of the time",
                                      Percent(load.throttled_ratio));
    diagnosis.advice = "raise the job's CPU limit, or do less work on each sample";
  } else if (load.cpu_cores >= kMinSaturation * load.limit_cores) {
    diagnosis.evidence += fmt::format("the job's CPUs were saturated, with {:.1f} of {:.3g} busy",
                                      load.cpu_cores, load.limit_cores);
    diagnosis.advice = "give the job more CPUs and loader workers, or prepare the data beforehand";
  } else if (load.io_wait_ratio >= kMinIoWaitRatio) {
    diagnosis.evidence += fmt::format("the job's processes waited for I/O {} of the time",
                                      Percent(load.io_wait_ratio));
    diagnosis.advice =
        "copy the data to a local disk, or read it in larger files and further ahead";
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::optional<Diagnosis> FindInputBound(std::span<const DeviceSeries> devices,
                                        const std::deque<HostPoint>& host,
                                        const TimeScales& scales) {
  Diagnosis diagnosis{.code = DiagnosisCode::kInputBound, .ongoing = true};
  ActivityPoint waiting;
  std::size_t used = 0;
  for (const DeviceSeries& device : devices) {
    const std::vector<ActivityPoint> bins = LatestBins(device, BinsOf::kAllTime, scales);
    used += bins.empty() ? 0 : 1;
    if (!WaitsRegularly(bins)) continue;
    waiting.Add(MeanOf(bins));
    diagnosis.gpus.push_back(device.gpu);
  }
  if (diagnosis.gpus.empty() || 2 * diagnosis.gpus.size() < used) return std::nullopt;
  const ProcessLoad load = MeanLoadSince(host, waiting.start);
  if (std::chrono::duration<double>(load.seconds) < scales.Comparison() / 2) return std::nullopt;
  diagnosis.start = waiting.start;
  diagnosis.end = waiting.end;
  diagnosis.evidence =
      fmt::format("{} waited {} of the time in a regular pattern, while ",
                  DisplayName(diagnosis.gpus), Percent(1 - waiting[Signal::kUtilization]));
  diagnosis.gpus.resize(std::min(diagnosis.gpus.size(), Diagnosis::kMaxGpus));
  return AddCause(diagnosis, load) ? std::optional(std::move(diagnosis)) : std::nullopt;
}

}  // namespace gpuward
