// The rules of rules.h that judge a job's totals.
#include <algorithm>
#include <ranges>

#include <fmt/core.h>

#include "base/time/clock.h"
#include "usage/diagnosis/mig_profiles.h"
#include "usage/diagnosis/rules.h"
#include "usage/diagnosis/wording.h"
#include "usage/meter.h"

namespace gpuward {
namespace {

using enum Metric;

constexpr double kMinClockLoss = 0.1;
constexpr double kNearPowerLimit = 0.7;  ///< The mean includes the job's pauses.
constexpr double kNearlyFull = 0.95;
constexpr std::size_t kMinGrowthPoints = 9;
/// Each third of the time must add this share of the GPU's memory.
constexpr double kMinGrowthInThird = 0.003;
constexpr std::chrono::days kMaxForecast{7};
/// A profile must leave this much room above the job's peak memory and its highest SM activity.
constexpr double kHeadroom = 1.15;

std::string Gibibytes(double bytes) { return fmt::format("{:.1f} GiB", bytes / (1 << 30)); }

Diagnosis OverWholeJob(const JobTotals& job, DiagnosisCode code) {
  return {.code = code, .start = job.summary.start, .end = job.summary.end};
}

/// Returns the diagnosis with the highest weight among those that `rule` gives for single devices.
/// The diagnosis lists all the devices that had one, and its evidence counts them.
template <typename Rule>
std::optional<Diagnosis> WorstOfDevices(const JobTotals& job, Rule rule) {
  std::vector<Diagnosis> found;
  for (const UsedDevice& device : job.devices) {
    std::optional<Diagnosis> diagnosis = rule(device);
    if (!diagnosis) continue;
    diagnosis->gpus = {device.gpu};
    found.push_back(*std::move(diagnosis));
  }
  if (found.empty()) return std::nullopt;
  std::ranges::sort(found, {}, [](const Diagnosis& each) {
    return std::tuple(-each.weight, each.gpus.front().index);
  });
  Diagnosis worst = found.front();
  if (const std::size_t more = found.size() - 1; more > 0)
    worst.evidence +=
        fmt::format(", and {} more GPU{} showed the same", more, more == 1 ? "" : "s");
  for (std::size_t i = 1; i < std::min(found.size(), Diagnosis::kMaxGpus); ++i)
    worst.gpus.push_back(found[i].gpus.front());
  return worst;
}

bool WasNeverUsed(const JobTotals& job, const UsedDevice& device) {
  const Statistic& utilization = device.account->usage[kUtilization];
  const double held = HeldSeconds(job.summary, *device.account);
  return utilization.seconds >= std::max(Seconds(job.scales.min_duration), 0.95 * held) &&
         utilization.max < kIdleUtilizationThreshold;
}

/// Returns the peaks of the latest steps in which the memory was in use, with the oldest first. The
/// first third of the job is left out, because caches and allocators grow while they warm up.
std::vector<std::pair<double, double>> LatestMemoryPeaks(const Timeline& timeline) {
  std::vector<std::pair<double, double>> peaks;  // The step's middle in seconds, and its bytes.
  float highest = 0;
  for (std::size_t step = 0; step < timeline.peak_memory_bytes.size(); ++step) {
    const float bytes = timeline.peak_memory_bytes[step];
    if (bytes > 0 && timeline.seconds[step] >= 0.9 * timeline.step_seconds)
      peaks.emplace_back((static_cast<double>(step) + 1) * timeline.step_seconds, bytes);
    highest = std::fmax(highest, bytes);
  }
  while (!peaks.empty() && peaks.back().second < highest / 2) peaks.pop_back();
  peaks.erase(peaks.begin(), peaks.begin() + std::ssize(peaks) / 3);
  return peaks;
}

std::optional<Diagnosis> MemoryGrowthOf(const JobTotals& job, const UsedDevice& device) {
  const Timeline& timeline = device.account->timeline;
  if (!device.memory_total_bytes || !timeline.IsConsistent()) return std::nullopt;
  const double total = *device.memory_total_bytes;
  const auto peaks = LatestMemoryPeaks(timeline);
  if (peaks.size() < kMinGrowthPoints) return std::nullopt;
  const auto [first_at, first_bytes] = peaks.front();
  const auto [last_at, last_bytes] = peaks.back();
  // One step up, or growth that is levelling off, says nothing about what comes next.
  const double min_growth = std::max(kMinGrowthInThird * total, (last_bytes - first_bytes) / 6);
  for (std::size_t third = 0, last = peaks.size() - 1; third < 3; ++third) {
    if (peaks[last * (third + 1) / 3].second - peaks[last * third / 3].second < min_growth)
      return std::nullopt;
  }
  const double bytes_per_second = (last_bytes - first_bytes) / (last_at - first_at);
  const double seconds_left =
      std::max(total - device.others_memory_bytes - last_bytes, 0.0) / bytes_per_second;
  if (seconds_left > Seconds(kMaxForecast)) return std::nullopt;
  const auto time_at = [&](double seconds) {
    return job.summary.start +
           duration_cast<WallTime::duration>(std::chrono::duration<double>(seconds));
  };
  return Diagnosis{
      .code = DiagnosisCode::kMemoryGrowing,
      .start = time_at(first_at),
      .end = std::min(time_at(last_at), job.summary.end),
      .evidence = fmt::format("the job's memory on {} grew steadily from {} to {} of {}",
                              DisplayName(device.gpu), Gibibytes(first_bytes),
                              Gibibytes(last_bytes), Gibibytes(total)),
      .advice = "look for tensors that are kept from step to step, such as a list of losses",
      .weight = 1 / (1 + seconds_left),
      .runs_out_at = time_at(last_at + seconds_left)};
}

std::string AdviceOnPower(const UsedDevice& device) {
  if (device.power_limit_is_lowered)
    return "ask the operator why the limit is below the GPU's default";
  if (device.account->usage[kPower].mean >= kNearPowerLimit * device.power_limit_watts)
    return "dense work reaches the default limit by design, so only a lower precision or a higher "
           "limit would help";
  return "see whether `gpuward health` reports a fault in its power supply";
}

}  // namespace

std::optional<Diagnosis> FindUnusedGpu(const JobTotals& job) {
  Diagnosis diagnosis = OverWholeJob(job, DiagnosisCode::kUnusedGpu);
  for (const UsedDevice& device : job.devices) {
    if (device.may_be_unused && WasNeverUsed(job, device))
      diagnosis.gpus.emplace_back(device.gpu).rank.reset();
  }
  const std::size_t unused = diagnosis.gpus.size();
  if (unused == 0) return std::nullopt;
  diagnosis.evidence = fmt::format("the job held {} and ran nothing on {}",
                                   DisplayName(diagnosis.gpus), unused == 1 ? "it" : "them");
  diagnosis.advice = unused == job.devices.size()
                         ? "check that the program finds its GPU and puts its work there"
                         : "ask for fewer GPUs, or start a process for each of them";
  diagnosis.weight = static_cast<double>(unused);
  diagnosis.gpus.resize(std::min(unused, Diagnosis::kMaxGpus));
  return diagnosis;
}

std::optional<Diagnosis> FindThrottled(const JobTotals& job) {
  return WorstOfDevices(job, [&](const UsedDevice& device) -> std::optional<Diagnosis> {
    const Usage& usage = device.account->usage;
    const auto total = [&](UsageTotal which) { return usage.totals[which].value_or(0); };
    const double busy = usage[kUtilization].seconds - total(UsageTotal::kIdle);
    if (busy < Seconds(job.scales.Comparison())) return std::nullopt;
    const double loss = std::min(total(UsageTotal::kClockLost) / busy, 1.0);
    if (loss < kMinClockLoss) return std::nullopt;
    const bool by_heat = 2 * total(UsageTotal::kThermalThrottled) >= total(UsageTotal::kThrottled);
    Diagnosis diagnosis = OverWholeJob(job, DiagnosisCode::kThrottled);
    diagnosis.evidence =
        fmt::format("{} cost {} {} of its maximum clock while it was busy",
                    by_heat ? "heat" : "power", DisplayName(device.gpu), Percent(loss));
    diagnosis.advice = by_heat ? "have the node's cooling checked" : AdviceOnPower(device);
    diagnosis.weight = loss;
    return diagnosis;
  });
}

std::optional<Diagnosis> FindMemoryGrowing(const JobTotals& job) {
  return WorstOfDevices(job, std::bind_front(MemoryGrowthOf, std::cref(job)));
}

std::optional<Diagnosis> FindNearMemoryLimit(const JobTotals& job) {
  return WorstOfDevices(job, [&](const UsedDevice& device) -> std::optional<Diagnosis> {
    const double peak = std::max(device.account->usage[kMemoryUsed].max, device.peak_memory_bytes);
    const double total = device.memory_total_bytes.value_or(0);
    if (total == 0 || peak < kNearlyFull * total) return std::nullopt;
    Diagnosis diagnosis = OverWholeJob(job, DiagnosisCode::kNearMemoryLimit);
    diagnosis.evidence = fmt::format("the memory in use on {} peaked at {} of {}",
                                     DisplayName(device.gpu), Gibibytes(peak), Gibibytes(total));
    diagnosis.advice = "use a smaller batch, unless the framework reserves all memory on purpose";
    if (device.others_memory_bytes > (1 - kNearlyFull) * total)
      diagnosis.advice = "use a smaller batch, or a GPU that no other process shares";
    diagnosis.weight = peak / total;
    diagnosis.runs_out_at = MemoryGrowthOf(job, device).value_or(Diagnosis()).runs_out_at;
    return diagnosis;
  });
}

// MIG instances cannot work together as GPUs do, so only a job on one GPU can move to one.
std::optional<Diagnosis> FindSmallerProfile(const JobTotals& job) {
  if (job.devices.size() != 1) return std::nullopt;
  return WorstOfDevices(job, [&](const UsedDevice& device) -> std::optional<Diagnosis> {
    const UsageAccount& account = *device.account;
    const Usage usage = ReportedUsage(account);
    const double busy = usage[kUtilization].seconds - usage.totals[UsageTotal::kIdle].value_or(0);
    if (!account.partition_uuid.empty() || !device.memory_total_bytes ||
        busy < Seconds(job.scales.Comparison()) || usage[kSmActive].seconds == 0 ||
        usage[kMemoryUsed].seconds == 0 || Coverage(job.summary, account) < 0.95)
      return std::nullopt;
    const double peak = usage[kMemoryUsed].max;
    const double activity = std::max(usage[kSmActive].max, usage[kMemoryBusy].max);
    const std::optional<std::string_view> profile = SmallestMigProfile(
        account.name, *device.memory_total_bytes, {kHeadroom * peak, kHeadroom * activity});
    if (!profile) return std::nullopt;
    Diagnosis diagnosis = OverWholeJob(job, DiagnosisCode::kWouldFitSmaller);
    diagnosis.evidence =
        fmt::format("on {} the job used at most {} of memory and {} of the SMs",
                    DisplayName(device.gpu), Gibibytes(peak), Percent(usage[kSmActive].max));
    diagnosis.advice = fmt::format("try the MIG profile {} instead of a whole GPU", *profile);
    return diagnosis;
  });
}

}  // namespace gpuward
