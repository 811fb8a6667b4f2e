// Scores the rules for `stuck` and `straggler` on the simulated jobs, with the default time scales.
// The seeds that 3 divides are held out: when you change a rule, look only at the test of the other
// seeds until you have finished. Each test prints its figures.
#include <algorithm>
#include <map>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "simulated_jobs.h"
#include "usage/diagnosis/job_analysis.h"

namespace gpuward::test {
namespace {

using std::chrono::seconds;

constexpr std::uint32_t kSeeds = 576;
constexpr int kReportSeconds = 10;
constexpr int kDeadlineSeconds = 300;

WallTime At(int second) { return WallTime(seconds(1'800'000'000 + second)); }

ActivityPoint PointOf(const SimulatedGpu& gpu, int second) {
  using enum Signal;
  const SimulatedReading& reading = gpu.readings[second];
  ActivityPoint point;
  point.start = At(second);
  point.end = At(second + 1);
  point.seconds = 1;
  for (const auto& [signal, value] : std::initializer_list<std::pair<Signal, float>>{
           {kUtilization, reading.utilization},
           {kSmActive, reading.sm_active},
           {kMemoryBusy, reading.memory_busy},
           {kLinkTraffic, reading.link_bytes_per_second},
           {kPcieTraffic, reading.pcie_bytes_per_second},
           {kClock, reading.clock_hertz},
           {kMaxClock, gpu.max_clock_hertz},
           {kPower, reading.power_watts},
           {kTemperature, reading.temperature},
           {kPowerThrottled, reading.power_throttled},
           {kThermalThrottled, reading.thermal_throttled},
           {kLinkDegraded, reading.link_degraded},
           {kNeighbourActive, reading.neighbour_active},
           {kHasProcess, reading.has_process}})
    point.Set(signal, value);
  return point;
}

/// Returns what the agent's counters would show for the time up to `second`.
ProcessLoad LoadUpTo(const std::vector<SimulatedHostReading>& host, int second) {
  ProcessLoad load{.seconds = kReportSeconds, .io_bytes_per_second = 0};
  for (int i = second - kReportSeconds; i < second; ++i) {
    load.cpu_cores += host[i].cpu_cores / kReportSeconds;
    load.io_bytes_per_second += host[i].io_bytes_per_second / kReportSeconds;
  }
  return load;
}

struct Alarm {
  int second;
  Diagnosis diagnosis;
};

/// Returns the first alarm of each code. The nodes report at different moments, the server judges
/// their latest reports, and a node raises the verdict at its next evaluation.
std::map<DiagnosisCode, Alarm> AlarmsOf(const SimulatedJob& job) {
  const int nodes = static_cast<int>(job.hosts.size());
  std::vector<JobAnalysis> analyses(nodes, JobAnalysis(TimeScales()));
  std::vector<JobActivity> reports(nodes, analyses.front().Activity(At(0)));
  UsageSummary summary;
  std::map<DiagnosisCode, Alarm> alarms;
  for (int second = 1; second <= std::ssize(job.gpus.front().readings); ++second) {
    for (const SimulatedGpu& gpu : job.gpus) {
      if (gpu.readings[second - 1].present)
        analyses[gpu.node].Add({std::to_string(gpu.rank), gpu.index, gpu.rank},
                               PointOf(gpu, second - 1));
    }
    for (int node = 0; node < nodes; ++node) {
      if (second < kReportSeconds || (second + 3 * node) % kReportSeconds != 0) continue;
      const ProcessLoad load = LoadUpTo(job.hosts[node], second);
      if (!std::isnan(load.cpu_cores)) analyses[node].AddLoad(summary, load, At(second));
      reports[node] = analyses[node].Activity(At(second));
    }
    if (second % kReportSeconds != 0) continue;
    for (const Diagnosis& diagnosis : CompareGpus(reports))
      alarms.insert({diagnosis.code, {second + (nodes > 1 ? kReportSeconds : 0), diagnosis}});
  }
  return alarms;
}

struct Score {
  double Precision() const { return 1.0 * true_alarms / (true_alarms + false_alarms); }
  double Recall() const { return 1.0 * in_time / faults; }

  /// Returns what went wrong, or an empty string.
  std::string Add(const SimulatedJob& job, bool has_fault, const Alarm* alarm) {
    faults += has_fault ? 1 : 0;
    if (alarm == nullptr) return has_fault ? "missed" : "";
    const int delay = alarm->second - job.onset_seconds;
    if (!has_fault || delay < 0) {
      ++false_alarms;
      return "false alarm that " + alarm->diagnosis.evidence;
    }
    ++true_alarms;
    if (delay > kDeadlineSeconds) return "late";
    ++in_time;
    const std::vector<JobGpu>& named = alarm->diagnosis.gpus;
    with_culprit += job.culprit_rank ? 1 : 0;
    if (named.empty()) return job.culprit_rank ? "no rank named" : "";
    const bool is_right = named.front().rank == job.culprit_rank;
    ++(is_right ? right_ranks : wrong_ranks);
    return is_right ? "" : "wrong rank";
  }

  int faults = 0;
  int true_alarms = 0;
  int false_alarms = 0;
  int in_time = 0;
  int with_culprit = 0;
  int right_ranks = 0;
  int wrong_ranks = 0;
};

void ExpectTargetsAreMet(bool held_out) {
  std::map<DiagnosisCode, Score> scores;
  std::map<std::string, std::string> seeds_by_error;
  for (std::uint32_t seed = 1; seed <= kSeeds; ++seed) {
    if ((seed % 3 == 0) != held_out) continue;
    const SimulatedJob job = SimulateJob(seed);
    const std::map<DiagnosisCode, Alarm> alarms = AlarmsOf(job);
    for (const DiagnosisCode code : kLiveDiagnoses) {
      const JobLabel label =
          code == DiagnosisCode::kStuck ? JobLabel::kStuck : JobLabel::kStraggler;
      const std::string error = scores[code].Add(
          job, job.label == label, alarms.contains(code) ? &alarms.at(code) : nullptr);
      if (!error.empty())
        seeds_by_error[fmt::format("{}, {}, in {}", EnumName(code), error, job.kind)] +=
            fmt::format(" {}", seed);
    }
  }
  for (const auto& [error, seeds] : seeds_by_error) fmt::print("{}:{}\n", error, seeds);
  for (const auto& [code, score] : scores) {
    fmt::print(
        "{}: precision {:.3f} ({} false), recall within 5 minutes {:.3f} ({} of {}), {} of {} "
        "ranks "
        "named rightly and {} wrongly\n",
        EnumName(code), score.Precision(), score.false_alarms, score.Recall(), score.in_time,
        score.faults, score.right_ranks, score.with_culprit, score.wrong_ranks);
    EXPECT_GE(score.Precision(), 0.97);
    EXPECT_GE(score.Recall(), 0.9);
  }
}

TEST(Score, OnTheSeedsForTuning) { ExpectTargetsAreMet(false); }
TEST(Score, OnTheHeldOutSeeds) { ExpectTargetsAreMet(true); }

}  // namespace
}  // namespace gpuward::test
