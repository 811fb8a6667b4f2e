#include <algorithm>

#include <fmt/core.h>

#include "base/time/clock.h"
#include "usage/diagnosis/rules.h"
#include "usage/diagnosis/wording.h"

namespace gpuward {
namespace {

using Gpus = std::vector<const GpuActivity*>;

/// Logs and heartbeats stay far below this rate, and a checkpoint or a dataset is far above it.
constexpr double kMinProgressBytesPerSecond = 4e6;
// A rank that waits for a collective keeps its own thread and a communication thread busy.
constexpr double kCoresOfSpinningRank = 2.1;
constexpr double kMinProgressCores = 0.5;

/// A job's GPUs by what they do. Each list is in the order in which they stalled.
struct StalledGpus {
  Gpus spinning;
  Gpus stopped;
  Gpus exited;  // The job had worked on these, and no longer has a process there.
  Gpus silent;  // These have no readings.
};

WallTime StallStart(const GpuActivity* gpu) { return gpu->stall.value_or(GpuStall()).since; }

/// Returns nothing if any GPU is working, or has stalled too recently. Each node's times are
/// compared only with that node's own clock.
std::optional<StalledGpus> SortStalledGpus(std::span<const JobActivity> parts) {
  StalledGpus gpus;
  for (const JobActivity& part : parts) {
    if (part.time - part.host_progress_at < part.min_duration) return std::nullopt;
    for (const GpuActivity& gpu : part.gpus) {
      if (gpu.state == WorkState::kUnknown) {
        gpus.silent.push_back(&gpu);
      } else if (gpu.state == WorkState::kUnused) {
        if (gpu.stall) gpus.exited.push_back(&gpu);
      } else if (!gpu.stall || part.time - gpu.stall->since < part.min_duration) {
        return std::nullopt;
      } else {
        (gpu.state == WorkState::kSpinning ? gpus.spinning : gpus.stopped).push_back(&gpu);
      }
    }
  }
  for (Gpus* list : {&gpus.spinning, &gpus.stopped, &gpus.exited, &gpus.silent}) {
    std::ranges::sort(*list, {}, [](const GpuActivity* gpu) {
      return std::tuple(StallStart(gpu), std::tie(gpu->gpu.node, gpu->gpu.index));
    });
  }
  return gpus;
}

/// Returns when the last of the GPUs stopped working.
WallTime LastStall(const StalledGpus& gpus) {
  WallTime last;
  for (const Gpus* list : {&gpus.spinning, &gpus.stopped}) {
    if (!list->empty()) last = std::max(last, StallStart(list->back()));
  }
  return last;
}

/// Leaves out the GPUs without which the job had gone on working, such as that of a rank that
/// finished early, or those of a node whose agent was stopped long ago.
void DropBystanders(StalledGpus& gpus, WallTime stalled_before) {
  for (Gpus* list : {&gpus.stopped, &gpus.exited, &gpus.silent})
    std::erase_if(*list, [&](const GpuActivity* gpu) { return StallStart(gpu) < stalled_before; });
}

/// GPUs that merely stop may be waiting for requests, unless they had been working without a pause.
bool IsConclusive(const StalledGpus& gpus) {
  const auto steady = std::ranges::count_if(gpus.stopped, [](const GpuActivity* gpu) {
    return gpu->stall.value_or(GpuStall()).followed_steady_work;
  });
  return !gpus.spinning.empty() || 2 * steady > std::ssize(gpus.stopped);
}

/// The GPUs that the others are waiting for, and what those GPUs did.
struct Suspects {
  Gpus gpus = {};
  std::string what = {};
  std::string advice = {};
};

constexpr const char* kTraceAdvice =
    "take a stack trace of its process, for example with `py-spy dump`, to see what it waits for";

// In a hang, the ranks that are sound all wait in the same way, so the suspect is the odd one out.
Suspects SuspectsAmong(const StalledGpus& gpus, std::chrono::nanoseconds clear_lead) {
  const auto& [spinning, stopped, exited, silent] = gpus;
  const Gpus& most = spinning.size() >= stopped.size() ? spinning : stopped;
  const auto stopped_how = [&](const Gpus& odd, std::string_view how) {
    const bool is_first = StallStart(odd.front()) < StallStart(most.front()) + clear_lead;
    return fmt::format("stopped{} {}", is_first ? " first," : "", how);
  };
  if (!exited.empty())
    return {exited, stopped_how(exited, "with no process left"),
            "look in that rank's log for an error"};
  if (!spinning.empty() && spinning.size() < stopped.size())
    return {spinning, stopped_how(spinning, "in a kernel that does not end"), kTraceAdvice};
  if (!spinning.empty() && !stopped.empty())
    return {stopped, stopped_how(stopped, "at 0% utilization"), kTraceAdvice};
  if (!silent.empty())
    return {silent, "stopped giving readings", "check the node with `gpuward health`"};
  if (most.size() > 1 && StallStart(most[1]) - StallStart(most[0]) >= clear_lead)
    return {{most[0]}, "stopped first", kTraceAdvice};
  return {};
}

std::string DescribeWaiting(const GpuActivity& gpu) {
  const GpuStall stall = gpu.stall.value_or(GpuStall());
  if (gpu.state == WorkState::kStopped) return "did no work and kept their memory";
  return fmt::format("showed {} utilization with {}{}", Percent(stall.utilization),
                     std::isnan(stall.sm_active) ? "much less power than before"
                                                 : Percent(stall.sm_active) + " SM activity",
                     stall.has_link_reading ? " and no link traffic" : "");
}

void Explain(Diagnosis& diagnosis, const StalledGpus& gpus, const Suspects& suspects) {
  Gpus waiting = gpus.spinning.size() >= gpus.stopped.size() ? gpus.spinning : gpus.stopped;
  std::erase_if(waiting, [&](auto* gpu) { return std::ranges::count(suspects.gpus, gpu) > 0; });
  const GpuActivity& typical = *waiting.back();
  const bool is_one = waiting.size() == 1;
  const std::string state = is_one && typical.state == WorkState::kStopped
                                ? "did no work and kept its memory"
                                : DescribeWaiting(typical);
  if (!suspects.gpus.empty()) {
    for (const GpuActivity* gpu : suspects.gpus) diagnosis.gpus.push_back(gpu->gpu);
    diagnosis.evidence = fmt::format(
        "{} {}, while {} {}", DisplayName(diagnosis.gpus), suspects.what,
        is_one ? DisplayName(typical.gpu) : fmt::format("{} other GPUs", waiting.size()), state);
    diagnosis.advice = suspects.advice;
  } else if (is_one) {
    diagnosis.gpus = {typical.gpu};
    diagnosis.evidence = DisplayName(typical.gpu) + " " + state;
    diagnosis.advice = kTraceAdvice;
  } else {
    diagnosis.evidence =
        fmt::format("{} GPUs {}, and the readings do not show which stopped first",
                    waiting.size() == 2 ? "both" : fmt::format("all {}", waiting.size()), state);
    diagnosis.advice =
        "compare the ranks' stack traces, for example from `py-spy dump`, and check the network";
  }
}

}  // namespace

bool ShowsProgress(const ProcessLoad& load, int spinning_gpus) {
  const double waiting_cores = spinning_gpus == 0 ? 0 : kCoresOfSpinningRank * spinning_gpus + 1;
  return load.io_bytes_per_second >= kMinProgressBytesPerSecond ||
         load.cpu_cores >= waiting_cores + kMinProgressCores;
}

std::optional<Diagnosis> FindStuck(std::span<const JobActivity> parts) {
  std::optional<StalledGpus> gpus = SortStalledGpus(parts);
  // The GPUs that have no readings may be working, so they must not be the majority.
  if (!gpus || gpus->silent.size() > gpus->spinning.size() + gpus->stopped.size())
    return std::nullopt;
  const TimeScales scales{parts.front().min_duration};
  const WallTime last_stall = LastStall(*gpus);
  DropBystanders(*gpus, last_stall - scales.min_duration / 2);
  if (!IsConclusive(*gpus)) return std::nullopt;
  Diagnosis diagnosis{.code = DiagnosisCode::kStuck, .start = last_stall, .ongoing = true};
  for (const JobActivity& part : parts) {
    diagnosis.end = std::max(diagnosis.end, part.time);
    // The load that is measured just after the stall began still includes the job's last work.
    if (part.host_progress_at > last_stall + scales.Bin())
      diagnosis.start = std::max(diagnosis.start, part.host_progress_at);
  }
  Explain(diagnosis, *gpus, SuspectsAmong(*gpus, 2 * scales.Point()));
  diagnosis.gpus.resize(std::min(diagnosis.gpus.size(), Diagnosis::kMaxGpus));
  return diagnosis;
}

}  // namespace gpuward
