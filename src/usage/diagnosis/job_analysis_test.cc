#include "usage/diagnosis/job_analysis.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/time/clock.h"
#include "usage/diagnosis/conclusion.h"
#include "usage/job.h"

namespace gpuward {
namespace {

using namespace std::chrono_literals;
using enum Metric;
using enum DiagnosisCode;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr double kGib = 1 << 30;

/// A job on H100s that are read once a second, with the default time scales. Rank n has PID n + 1.
class DiagnosisTest : public testing::Test {
 protected:
  void Start(int gpus) {
    node.max_age = 5s;
    summary.start = node.time = WallTime(1000h);
    for (int i = 0; i < gpus; ++i) {
      node.gpus.push_back(
          {.index = i, .identity = {fmt::format("GPU-{}", i), "NVIDIA H100 80GB HBM3"}});
      node.gpus[i].sample.processes = {{.pid = i + 1U, .uid = 1000}};
      ranks[i + 1] = i;
      Set(i, {{kMemoryTotal, 80 * kGib},
              {kMemoryUsed, 60 * kGib},
              {kMaxCoreClock, 1980e6},
              {kCoreClock, 1980e6},
              {kThrottlePowerCap, 0},
              {kThrottleThermal, 0}});
      Train(i);
    }
  }

  void Set(int gpu, std::initializer_list<std::pair<Metric, double>> values) {
    for (const auto& [metric, value] : values) node.gpus[gpu].sample.readings[metric] = value;
  }
  void Unset(Metric metric) {
    for (Gpu& gpu : node.gpus) gpu.sample.readings[metric] = Absent(Missing::kNotSupported);
  }
  void Train(int gpu) {
    Set(gpu, {{kUtilization, 1},
              {kSmActive, 0.8},
              {kMemoryBusy, 0.5},
              {kLinkTx, 9e9},
              {kLinkRx, 9e9},
              {kPower, 600}});
  }
  void Spin(int gpu) {
    Set(gpu, {{kUtilization, 1},
              {kSmActive, 0.02},
              {kMemoryBusy, 0},
              {kLinkTx, 0},
              {kLinkRx, 0},
              {kPower, 130}});
  }
  void Stop(int gpu) {
    Spin(gpu);
    Set(gpu, {{kUtilization, 0}, {kSmActive, 0}});
  }

  void Run(std::chrono::seconds time) {
    const Attribution attribution{[](const Process& process) { return process.pid < 100 ? 1 : 0; },
                                  1};
    for (; time > 0s; --time) {
      summary.end = node.time += 1s;
      node.taken_at += 1s;
      summary.seconds += 1;
      for (Gpu& gpu : node.gpus) {
        gpu.sample.read_at = node.taken_at;
        gpu.sample.readings[kRunningProcesses] = static_cast<double>(gpu.sample.processes.size());
      }
      for (const DeviceInterval& device : builder.BuildIntervals(node)) {
        UsageAccount& account = OpenAccount(summary, device);
        const Interval charged = Charge(account, device, attribution, 1);
        account.timeline.Add(Seconds(charged.start - summary.start), charged);
        analysis.Add(device, charged, attribution, tie);
      }
      if (node.taken_at % 10s != 0s) continue;
      analysis.SetRanks(ranks);
      if (load) analysis.AddLoad(summary, *load, node.time);
      analysis.Evaluate(summary, verdict);
    }
  }

  std::vector<DiagnosisCode> Codes() const {
    std::vector<DiagnosisCode> codes;
    for (const Diagnosis& diagnosis : ConclusionOf(summary).diagnoses)
      codes.push_back(diagnosis.code);
    return codes;
  }
  Diagnosis First() const { return ConclusionOf(summary).diagnoses.at(0); }
  double SecondsAt(WallTime time) const { return Seconds(time - summary.start); }
  double Total(int gpu, UsageTotal total) const {
    return summary.accounts.at(gpu).usage.totals[total].value_or(0);
  }

  Node node;
  IntervalBuilder builder;
  UsageSummary summary;
  JobAnalysis analysis{TimeScales()};
  DeviceTie tie = DeviceTie::kAssigned;
  std::map<std::uint32_t, int> ranks;
  std::optional<ProcessLoad> load = ProcessLoad{10, 0.1, 16, 0, 0, 0};
  std::optional<std::vector<Diagnosis>> verdict;
};

TEST_F(DiagnosisTest, ASoundJobIsToldThatNothingShows) {
  Start(4);
  Run(30s);
  EXPECT_EQ(ConclusionOf(summary).note,
            "There is no diagnosis, because that takes 4 minutes of readings.");
  Run(20min);
  EXPECT_THAT(Codes(), IsEmpty());
  EXPECT_EQ(ConclusionOf(summary).note, "The readings show no sign of a problem.");
  EXPECT_NEAR(summary.cpu.cpu_seconds, 123, 0.01);
}

TEST_F(DiagnosisTest, MissingReadingsAreNamedAndAreNoEvidence) {
  Start(2);
  load.reset();
  for (const Metric metric : {kUtilization, kSmActive, kMemoryBusy}) Unset(metric);
  Run(20min);
  EXPECT_THAT(Codes(), IsEmpty());
  EXPECT_THAT(ConclusionOf(summary).note,
              HasSubstr("Without readings of utilization or SM activity or CPU use"));
  EXPECT_THAT(ConclusionOf(UsageSummary()).note, HasSubstr("no readings to judge"));
}

TEST_F(DiagnosisTest, AHangNamesTheRankThatStoppedAndCountsAsIdleOnce) {
  Start(4);
  Run(10min);
  for (const int gpu : {0, 1, 3}) Spin(gpu);
  Stop(2);
  Run(230s);
  EXPECT_THAT(Codes(), IsEmpty());
  Run(3370s);
  ASSERT_THAT(Codes(), ElementsAre(kStuck));
  EXPECT_EQ(First().evidence,
            "rank 2 (GPU 2) stopped first, at 0% utilization, while 3 other GPUs showed 100% "
            "utilization with 2% SM activity and no link traffic");
  EXPECT_NEAR(SecondsAt(First().start), 600, 5);
  EXPECT_TRUE(First().ongoing);

  for (const int gpu : {0, 1, 2, 3}) Train(gpu);
  Run(10min);
  EXPECT_FALSE(First().ongoing);
  EXPECT_NEAR(SecondsAt(First().end), 4200, 10);
  for (const int gpu : {0, 2}) {
    EXPECT_NEAR(Total(gpu, UsageTotal::kIdle), 3600, 10);
    EXPECT_NEAR(Total(gpu, UsageTotal::kStuck), 3600, 10);
  }
}

TEST_F(DiagnosisTest, ARankWhoseProcessHasEndedIsTheSuspect) {
  Start(2);
  Run(5min);
  Spin(0);
  Stop(1);
  node.gpus[1].sample.processes.clear();
  Run(5min);
  EXPECT_THAT(First().evidence, HasSubstr("rank 1 (GPU 1) stopped first, with no process left"));
}

TEST_F(DiagnosisTest, ADeviceThatAPodHasGivenUpHasNotFallenSilent) {
  Start(2);
  Run(5min);
  node.gpus.pop_back();
  analysis.SetDevices(std::array{node.gpus[0].identity.uuid});
  Spin(0);
  Run(5min);
  EXPECT_THAT(First().evidence, HasSubstr("rank 1 (GPU 1) stopped first, with no process left"));
}

TEST_F(DiagnosisTest, NoRankIsBlamedIfAllStopTogether) {
  Start(2);
  Run(5min);
  Spin(0);
  Spin(1);
  Run(5min);
  EXPECT_THAT(First().gpus, IsEmpty());
  EXPECT_THAT(First().evidence, HasSubstr("do not show which stopped first"));
}

TEST_F(DiagnosisTest, GpusThatTheJobWorkedOnWithoutAreNotBlamed) {
  Start(5);
  Stop(4);
  Run(5min);
  Stop(3);
  node.gpus[3].sample.processes.clear();
  Run(5min);
  Spin(0);
  Spin(1);
  Stop(2);
  Run(5min);
  EXPECT_THAT(
      First().evidence,
      testing::StartsWith("rank 2 (GPU 2) stopped first, at 0% utilization, while 2 other"));
}

TEST_F(DiagnosisTest, ARankThatStoppedLaterIsNotCalledTheFirst) {
  Start(2);
  Run(5min);
  Spin(1);
  Run(10min);
  Stop(0);
  Run(5min);
  EXPECT_THAT(First().evidence, testing::StartsWith("rank 0 (GPU 0) stopped at 0% utilization"));
}

TEST_F(DiagnosisTest, AHangOutlastsARestartOfTheAgent) {
  Start(2);
  Unset(kSmActive);
  Run(5min);
  Spin(0);
  Stop(1);
  Unset(kSmActive);
  Run(5min);
  analysis = JobAnalysis(TimeScales());
  analysis.Resume(summary);
  for (int step = 0; step < 30; ++step) {
    analysis.Evaluate(summary);
    ASSERT_TRUE(First().ongoing);
    Run(10s);
  }
  EXPECT_THAT(Codes(), ElementsAre(kStuck));
  EXPECT_NEAR(Total(0, UsageTotal::kIdle), 600, 10);
}

TEST_F(DiagnosisTest, AnIdleNeighbourDoesNotHideAHang) {
  Start(1);
  node.gpus[0].sample.processes.push_back({.pid = 100, .utilization_ratio = 0});
  Spin(0);
  Run(5min);
  EXPECT_THAT(Codes(), ElementsAre(kStuck));
}

TEST_F(DiagnosisTest, SmallKernelsAndArithmeticWithoutMemoryTrafficAreWork) {
  Start(1);
  Run(5min);
  Spin(0);
  Set(0, {{kUtilization, 0.55}, {kSmActive, 0.05}, {kMemoryBusy, 0.01}});
  Run(5min);
  EXPECT_THAT(Codes(), IsEmpty());
  Unset(kSmActive);
  Set(0, {{kUtilization, 1}, {kPower, 600}});
  Run(10min);
  EXPECT_THAT(Codes(), IsEmpty());
}

TEST_F(DiagnosisTest, ALongCheckpointIsNoHang) {
  Start(2);
  Run(5min);
  Stop(0);
  Spin(1);
  load->io_bytes_per_second = 200e6;
  Run(15min);
  EXPECT_THAT(Codes(), IsEmpty());
  EXPECT_EQ(Total(1, UsageTotal::kIdle), 0);
}

TEST_F(DiagnosisTest, StoppingIsAHangOnlyAfterSteadyWork) {
  Start(1);
  for (int burst = 0; burst < 5; ++burst) {
    Train(0);
    Run(1min);
    Stop(0);
    Run(6min);
  }
  EXPECT_THAT(Codes(), IsEmpty());
  EXPECT_EQ(ConclusionOf(summary).note,
            "The highest mean utilization was 14%, and the readings do not show why.");
  Train(0);
  Run(10min);
  Stop(0);
  Run(10min);
  ASSERT_THAT(Codes(), ElementsAre(kStuck));
  EXPECT_EQ(First().evidence, "rank 0 (GPU 0) did no work and kept its memory");
}

TEST_F(DiagnosisTest, TheServersVerdictOverrulesThisNode) {
  Start(2);
  verdict.emplace();
  Spin(0);
  Spin(1);
  Run(10min);
  EXPECT_THAT(Codes(), IsEmpty());
}

TEST_F(DiagnosisTest, RanksThatAreNotUniqueAreNotUsed) {
  Start(2);
  ranks = {{1, 0}, {2, 0}};
  Spin(0);
  Stop(1);
  Run(5min);
  EXPECT_THAT(First().evidence, testing::StartsWith("GPU 1 stopped first"));
}

TEST_F(DiagnosisTest, AHotGpuIsAStragglerAndIsThrottled) {
  Start(4);
  Run(5min);
  Set(1, {{kCoreClock, 990e6}, {kThrottleThermal, 1}, {kTemperature, 91}});
  Run(5min);
  ASSERT_THAT(Codes(), ElementsAre(kStraggler, kThrottled));
  EXPECT_EQ(First().evidence,
            "rank 1 (GPU 1) ran at 990 MHz or less while the others reached 1980 MHz, because it "
            "was too hot at 91C");
  EXPECT_NEAR(SecondsAt(First().start), 300, 30);
  EXPECT_EQ(ConclusionOf(summary).diagnoses[1].evidence,
            "heat cost rank 1 (GPU 1) 25% of its maximum clock while it was busy");
}

TEST_F(DiagnosisTest, ABusyNeighbourOrASlowLinkMakesAStraggler) {
  Start(3);
  node.gpus[2].sample.processes[0].utilization_ratio = 0.5;
  node.gpus[2].sample.processes.push_back({.pid = 100, .utilization_ratio = 0.5});
  Run(4min);
  EXPECT_THAT(First().evidence, HasSubstr("rank 2 (GPU 2) shared its time"));
  node.gpus[2].sample.processes.pop_back();
  AddReason(node.gpus[0], {"pcie_degraded", "", ""});
  Run(4min);
  EXPECT_THAT(First().evidence, HasSubstr("rank 0 (GPU 0) worked over a degraded link"));
}

TEST_F(DiagnosisTest, AStragglerKeepsItsEvidenceWhenItRecovers) {
  Start(2);
  Set(1, {{kCoreClock, 1400e6}});
  Run(10min);
  Set(1, {{kCoreClock, 1980e6}});
  Run(10min);
  EXPECT_FALSE(First().ongoing);
  EXPECT_THAT(First().evidence, HasSubstr("ran at 1400 MHz"));
}

TEST_F(DiagnosisTest, ThrottlingFarBelowThePowerLimitIsNotCalledNormal) {
  Start(1);
  Set(0, {{kThrottlePowerBrake, 1}, {kCoreClock, 495e6}, {kPower, 200}, {kPowerLimit, 700}});
  Run(5min);
  EXPECT_THAT(First().evidence, HasSubstr("75% of its maximum clock"));
  EXPECT_THAT(First().advice, HasSubstr("power supply"));
}

TEST_F(DiagnosisTest, UnequalStagesAreNoStragglers) {
  Start(4);
  Set(0, {{kSmActive, 0.4}, {kUtilization, 0.5}});
  Set(3, {{kSmActive, 0.95}, {kCoreClock, 1790e6}, {kThrottlePowerCap, 1}, {kPower, 700}});
  Run(20min);
  EXPECT_THAT(Codes(), IsEmpty());
}

TEST_F(DiagnosisTest, RegularWaitsNeedACauseOnTheHost) {
  Start(1);
  const auto wait_regularly = [&] {
    for (int step = 0; step < 50; ++step) {
      Train(0);
      Run(2s);
      Stop(0);
      Run(3s);
    }
  };
  wait_regularly();
  EXPECT_THAT(Codes(), IsEmpty());
  for (const auto& [cause, words] :
       {std::pair(ProcessLoad{10, 3.9, 4, 0, 0}, "saturated, with 3.9 of 4 busy"),
        {{10, 1, 4, 0, 0.6}, "waited for I/O 60% of the time"},
        {{10, 2, 4, 0.7, 0}, "throttled the job 70% of the time"}}) {
    load = cause;
    wait_regularly();
    ASSERT_THAT(Codes(), ElementsAre(kInputBound));
    EXPECT_THAT(First().evidence, HasSubstr("waited 60% of the time"));
    EXPECT_THAT(First().evidence, HasSubstr(words));
  }
}

TEST_F(DiagnosisTest, AGpuIsUnusedOnlyUntilItWorks) {
  Start(2);
  Stop(1);
  node.gpus[1].sample.processes.clear();
  Run(5min);
  ASSERT_THAT(Codes(), ElementsAre(kUnusedGpu));
  EXPECT_EQ(First().evidence, "the job held GPU 1 and ran nothing on it");
  Train(1);
  Run(10s);
  EXPECT_THAT(Codes(), IsEmpty());
}

TEST_F(DiagnosisTest, NeitherAVideoEncoderNorSomebodyElsesGpuIsUnused) {
  Start(1);
  Stop(0);
  tie = DeviceTie::kWholeDevice;
  Run(5min);
  EXPECT_THAT(Codes(), IsEmpty());
  tie = DeviceTie::kAssigned;
  Set(0, {{kEncoderUtilization, 0.9}});
  Run(1min);
  EXPECT_THAT(Codes(), IsEmpty());
}

TEST_F(DiagnosisTest, ANeighboursMemoryCountsTowardsTheLimit) {
  Start(1);
  node.gpus[0].sample.processes.push_back({.pid = 100, .memory_used_bytes = 50 * kGib});
  for (int minute = 10; minute < 29; ++minute) {
    node.gpus[0].sample.processes[0].memory_used_bytes = minute * kGib;
    Set(0, {{kMemoryUsed, (50 + minute) * kGib}});
    Run(1min);
  }
  ASSERT_THAT(Codes(), ElementsAre(kMemoryGrowing, kNearMemoryLimit));
  EXPECT_NEAR(SecondsAt(First().runs_out_at.value_or(WallTime())), 21 * 60, 90);
}

TEST_F(DiagnosisTest, GrowingMemoryGetsAForecastButOneStepUpDoesNot) {
  Start(2);
  for (int minute = 0; minute < 20; ++minute) {
    Set(0, {{kMemoryUsed, (20 + minute) * kGib}});
    Set(1, {{kMemoryUsed, (minute < 14 ? 20 : 50) * kGib}});
    Run(1min);
  }
  ASSERT_THAT(Codes(), ElementsAre(kMemoryGrowing));
  EXPECT_EQ(First().gpus.size(), 1);
  EXPECT_NEAR(SecondsAt(First().runs_out_at.value_or(WallTime())), 61 * 60, 180);
}

TEST_F(DiagnosisTest, ANearlyFullGpuIsReportedEvenInAShortRun) {
  Start(1);
  Set(0, {{kMemoryUsed, 78 * kGib}});
  Run(10s);
  ASSERT_THAT(Codes(), ElementsAre(kNearMemoryLimit));
  EXPECT_THAT(First().evidence, HasSubstr("peaked at 78.0 GiB of 80.0 GiB"));
  EXPECT_FALSE(First().runs_out_at);
}

TEST_F(DiagnosisTest, AProfileMustFitBothTheMemoryAndTheActivity) {
  Start(1);
  Set(0, {{kMemoryUsed, 6 * kGib}, {kSmActive, 0.09}, {kMemoryBusy, 0.05}});
  Run(5min);
  EXPECT_THAT(First().advice, HasSubstr("1g.10gb"));
  Set(0, {{kSmActive, 0.18}});
  Run(1min);
  EXPECT_THAT(First().advice, HasSubstr("2g.20gb"));
  Set(0, {{kMemoryUsed, 39 * kGib}});
  Run(1min);
  EXPECT_THAT(Codes(), IsEmpty());
}

TEST_F(DiagnosisTest, AJobKeepsItsThreeLongestStalls) {
  Start(1);
  for (const auto length : {9min, 5min, 7min, 6min, 8min}) {
    Spin(0);
    Run(length);
    Train(0);
    Run(1min);
  }
  std::vector<int> minutes;
  for (const Diagnosis& stall : ConclusionOf(summary).diagnoses)
    minutes.push_back(static_cast<int>(std::lround(Seconds(stall.end - stall.start) / 60)));
  EXPECT_THAT(minutes, ElementsAre(9, 8, 7));
}

TEST(Conclusion, NodesThatJudgedAloneAreMergedAroundTheOneWithASuspect) {
  const auto part = [](std::string node, std::vector<JobGpu> suspects, std::string evidence) {
    JobPart made{std::move(node), {}};
    made.job.summary.diagnoses = {
        {{kStuck, WallTime(1h), WallTime(2h), false, std::move(suspects), std::move(evidence)}},
        3600,
        240};
    return made;
  };
  const Conclusion conclusion = ConclusionOf(
      std::vector{part("gpu01", {}, "all waited"), part("gpu02", {{"GPU-a", 1}}, "GPU 1 stopped"),
                  part("gpu03", {}, "all waited")});
  ASSERT_EQ(conclusion.diagnoses.size(), 1);
  EXPECT_EQ(conclusion.diagnoses[0].evidence,
            "on gpu02, GPU 1 stopped, and the like was found on gpu[01,03]");
  EXPECT_EQ(conclusion.diagnoses[0].gpus.at(0).node, "gpu02");
}

}  // namespace
}  // namespace gpuward
