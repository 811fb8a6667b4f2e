// A difference in load alone does not make a straggler, because the stages of a pipeline and a
// parameter server differ by design. Either a cause has to show, or the others have to be waiting
// for the GPU, or it has to have been like them earlier in the job.
#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "usage/diagnosis/rules.h"
#include "usage/diagnosis/wording.h"

namespace gpuward {
namespace {

/// Sound cards under the same power limit differ by less than this share of their clock.
constexpr float kMinClockDeficit = 0.09F;
/// A GPU that has less than this share of the others' load may lower its clock for lack of work.
constexpr float kMinComparableLoad = 0.85F;
constexpr float kMinLoadDifference = 0.12F;
constexpr float kMinAbsoluteLoadDifference = 0.05F;  ///< A light load is mostly noise.
constexpr float kMinUtilizationGap = 0.07F;
constexpr float kMinShareOfTime = 0.8F;

struct WorkingGpu {
  float Load() const { return std::isnan(load.sm_active) ? load.utilization : load.sm_active; }

  JobGpu gpu;
  GpuLoad load;
};

/// Returns the upper median of the values that are known, or NaN if there are none.
float MedianOf(std::span<const WorkingGpu> gpus,
               const std::function<float(const WorkingGpu&)>& of) {
  std::vector<float> values;
  for (const WorkingGpu& gpu : gpus) {
    if (const float value = of(gpu); !std::isnan(value)) values.push_back(value);
  }
  if (values.empty()) return NAN;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

/// The figures of a job's typical GPU. With two GPUs, they are those of the better one.
struct TypicalGpu {
  explicit TypicalGpu(std::span<const WorkingGpu> gpus) {
    const auto median = [&](float GpuLoad::* figure, float sign = 1) {
      return sign * MedianOf(gpus, [&](const WorkingGpu& gpu) { return sign * gpu.load.*figure; });
    };
    load = MedianOf(gpus, &WorkingGpu::Load);
    utilization = median(&GpuLoad::utilization);
    sm_active = median(&GpuLoad::sm_active);
    settled_load = median(&GpuLoad::settled_load);
    clock_hertz = median(&GpuLoad::clock_hertz);
    max_clock_hertz = median(&GpuLoad::max_clock_hertz);
    power_watts = median(&GpuLoad::power_watts);
    link_degraded = median(&GpuLoad::link_degraded, -1);
    neighbour_active = median(&GpuLoad::neighbour_active, -1);
  }

  float load;
  float utilization;
  float sm_active;
  float settled_load;
  float clock_hertz;
  float max_clock_hertz;
  float power_watts;
  float link_degraded;
  float neighbour_active;
};

/// How one GPU differs from the typical one. The texts follow the GPU's name.
struct Difference {
  JobGpu gpu;
  float size = 0;
  std::string evidence;
  std::string advice;
};

std::optional<Difference> LowerClock(const WorkingGpu& own, const TypicalGpu& typical) {
  const GpuLoad& load = own.load;
  const float deficit = 1 - load.clock_hertz / typical.clock_hertz;
  const bool is_same_model = std::abs(load.max_clock_hertz / typical.max_clock_hertz - 1) < 0.01;
  if (!is_same_model || std::isnan(deficit) || deficit < kMinClockDeficit) return std::nullopt;
  const std::string clocks =
      fmt::format("ran at {:.0f} MHz or less while the others reached {:.0f} MHz",
                  load.clock_hertz / 1e6, typical.clock_hertz / 1e6);
  if (load.thermal_throttled >= 0.3) {
    const std::string at =
        std::isnan(load.temperature) ? "" : fmt::format(" at {:.0f}C", load.temperature);
    return Difference{own.gpu, deficit, clocks + ", because it was too hot" + at,
                      "have its cooling checked, and run on another GPU until then"};
  }
  if (load.power_throttled >= 0.5) {
    // The GPU with the heaviest work reaches the common limit first, and that is no fault.
    if (std::isnan(load.power_watts) || load.power_watts > 0.95 * typical.power_watts)
      return std::nullopt;
    return Difference{own.gpu, deficit,
                      fmt::format("{}, because it was held to {:.0f} W while they drew {:.0f} W",
                                  clocks, load.power_watts, typical.power_watts),
                      "compare their power limits with `gpuward list --json`"};
  }
  if (own.Load() >= kMinComparableLoad * typical.load) {
    return Difference{own.gpu, deficit, clocks + ", and neither power nor heat explains that",
                      "check whether its clocks are locked, with `gpuward health`"};
  }
  return std::nullopt;
}

std::optional<Difference> DifferenceWithCause(const WorkingGpu& own, const TypicalGpu& typical) {
  if (std::optional<Difference> clock = LowerClock(own, typical)) return clock;
  if (own.load.neighbour_active >= kMinShareOfTime && typical.neighbour_active < 0.5) {
    return Difference{own.gpu, kMinClockDeficit,
                      "shared its time with a busy process from outside the job, unlike the others",
                      "find that process with `gpuward ps`, or run on another GPU"};
  }
  if (own.load.link_degraded >= kMinShareOfTime && typical.link_degraded < 0.5) {
    return Difference{own.gpu, kMinClockDeficit, "worked over a degraded link, unlike the others",
                      "see which link with `gpuward health`, and run on another GPU"};
  }
  return std::nullopt;
}

/// Finds a rank whose host starts each step late. Its GPU does as much work as the others, but is
/// idle for the time that they spend waiting for it in a collective, which counts as utilization.
std::optional<Difference> LateRank(std::span<const WorkingGpu> gpus, const TypicalGpu& typical) {
  const auto gap = [&](const WorkingGpu& gpu) {
    return std::fmax(typical.utilization - gpu.load.utilization, 0.0F);
  };
  const WorkingGpu& own = *std::ranges::max_element(gpus, {}, gap);
  const bool others_are_alike = std::ranges::all_of(gpus, [&](const WorkingGpu& other) {
    return &other == &own || std::abs(other.load.utilization - typical.utilization) < gap(own) / 2;
  });
  const float share_of_work = std::isnan(own.load.sm_active)
                                  ? own.load.power_watts / typical.power_watts
                                  : own.load.sm_active / typical.sm_active;
  // A GPU that simply has less to do lacks as much of the work as it lacks of the utilization.
  const bool does_equal_work = share_of_work > 1 - gap(own) / typical.utilization * 2 / 3;
  if (gap(own) < kMinUtilizationGap || !others_are_alike || !does_equal_work) return std::nullopt;
  return Difference{
      own.gpu, gap(own),
      fmt::format("did the same work as the others at up to {} utilization instead of {}, so "
                  "they may be waiting for its host",
                  Percent(own.load.utilization), Percent(typical.utilization)),
      "check that rank's CPUs and its data loader"};
}

std::optional<Difference> DifferenceInLoad(std::span<const WorkingGpu> gpus,
                                           const TypicalGpu& typical) {
  const auto offset = [&](const WorkingGpu& gpu) { return gpu.Load() / typical.load - 1; };
  const auto settled_offset = [&](const WorkingGpu& gpu) {
    return gpu.load.settled_load / typical.settled_load - 1;
  };
  const auto change = [&](const WorkingGpu& gpu) {
    const float size = std::abs(offset(gpu) - settled_offset(gpu));
    return std::isnan(size) ? 0 : size;
  };
  const WorkingGpu& own = *std::ranges::max_element(gpus, {}, change);
  const bool others_are_unchanged = std::ranges::all_of(gpus, [&](const WorkingGpu& other) {
    return &other == &own || change(other) < change(own) / 2;
  });
  if (!others_are_unchanged || change(own) < kMinLoadDifference ||
      std::abs(own.Load() - typical.load) < kMinAbsoluteLoadDifference ||
      std::abs(offset(own)) < std::max(kMinLoadDifference, std::abs(settled_offset(own))))
    return std::nullopt;
  return Difference{
      own.gpu, change(own),
      fmt::format(
          "showed {} {} while the others showed {}, unlike earlier in the job, and no cause "
          "shows in the readings",
          Percent(own.Load()), std::isnan(own.load.sm_active) ? "utilization" : "SM activity",
          Percent(typical.load)),
      "profile that rank, and check its CPUs and its share of the data"};
}

}  // namespace

std::optional<Diagnosis> FindStraggler(std::span<const JobActivity> parts) {
  std::vector<WorkingGpu> gpus;
  WallTime now;
  for (const JobActivity& part : parts) {
    now = std::max(now, part.time);
    for (const GpuActivity& gpu : part.gpus) {
      if (gpu.load) gpus.push_back({gpu.gpu, *gpu.load});
    }
  }
  if (gpus.size() < 2) return std::nullopt;
  const TypicalGpu typical(gpus);
  std::vector<Difference> differences;
  for (const WorkingGpu& gpu : gpus) {
    if (auto difference = DifferenceWithCause(gpu, typical))
      differences.push_back(*std::move(difference));
  }
  // Without a cause, it takes two others to show which GPU is the odd one.
  for (const auto rule : {LateRank, DifferenceInLoad}) {
    if (!differences.empty() || gpus.size() < 3) break;
    if (auto difference = rule(gpus, typical)) differences.push_back(*std::move(difference));
  }
  if (differences.empty()) return std::nullopt;
  std::ranges::sort(differences, {}, [](const Difference& each) {
    return std::tuple(-each.size, std::tie(each.gpu.node, each.gpu.index));
  });
  const Difference& worst = differences.front();
  Diagnosis diagnosis{.code = DiagnosisCode::kStraggler,
                      .start = now - TimeScales{parts.front().min_duration}.Comparison(),
                      .end = now,
                      .ongoing = true,
                      .evidence = DisplayName(worst.gpu) + " " + worst.evidence,
                      .advice = worst.advice,
                      .weight = worst.size};
  if (const std::size_t more = differences.size() - 1; more > 0)
    diagnosis.evidence +=
        fmt::format(", and {} more GPU{} differed too", more, more == 1 ? "" : "s");
  differences.resize(std::min(differences.size(), Diagnosis::kMaxGpus));
  for (const Difference& difference : differences) diagnosis.gpus.push_back(difference.gpu);
  return diagnosis;
}

std::vector<Diagnosis> CompareGpus(std::span<const JobActivity> parts) {
  std::vector<Diagnosis> found;
  for (const auto rule : {FindStuck, FindStraggler}) {
    if (std::optional<Diagnosis> diagnosis = rule(parts)) found.push_back(*std::move(diagnosis));
  }
  return found;
}

}  // namespace gpuward
