#include "agent/jobs/observed_jobs.h"

#include <gtest/gtest.h>

#include "agent/jobs/accounting.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

Owner Pod(std::string name) { return {OwnerKind::kPod, "", "ml", std::move(name)}; }

/// A node with two GPUs that draw 100 W each.
class ObservedJobsTest : public testing::Test {
 protected:
  ObservedJobsTest() { RunFor(1s); }

  void RunFor(std::chrono::seconds time) {
    for (; time > 0s; --time) {
      node.time += 1s;
      node.taken_at += 1s;
      for (Gpu& gpu : node.gpus) {
        gpu.sample.read_at = node.taken_at;
        gpu.sample.readings[Metric::kPower] = 100;
        gpu.sample.readings[Metric::kRunningProcesses] =
            static_cast<double>(gpu.sample.processes.size());
        gpu.allocation = Allocation::kUnallocated;
      }
      Node annotated = node;
      accounting.Jobs().Annotate(annotated);
      accounting.AddToTotals(annotated, accounting.Annotate(annotated), {});
      accounting.Jobs().FollowObserved(
          annotated, ObserveJobs(annotated, [](const Owner&) { return "Job/train"; }),
          [&] { return ++last_serial; });
    }
  }

  /// Returns the daily usage of the running jobs and of everything else, by namespace or account.
  std::map<std::string, UsageAmounts> Used() {
    UsageBookings bookings = accounting.Unheld().Take();
    bookings.Add(accounting.Jobs().TakeSharedActivity());
    for (const Job& job : accounting.Jobs().Running()) bookings.AddProgress(nullptr, job);
    std::map<std::string, UsageAmounts> used;
    for (const auto& [key, amounts] : bookings.All()) {
      const UsageOwner& owner = key.second;
      if (owner.kind == UsageKind::kUsed) used[owner.pod_namespace + owner.account].Add(amounts);
    }
    return used;
  }

  Node node{.name = "gpu01",
            .ready = true,
            .time = WallTime(1000h),
            .taken_at = 1h,
            .max_age = 5s,
            .gpus = {{.index = 0, .identity = {"GPU-0"}}, {.index = 1, .identity = {"GPU-1"}}}};
  UsageAccounting accounting{JobTracker({}, "boot", {}), {}, "boot"};
  std::int64_t last_serial = 0;
};

TEST_F(ObservedJobsTest, APodIsChargedForEachGpuOnlyWhileItHoldsThatGpu) {
  node.gpus[0].claims = {{Pod("a")}};
  RunFor(10s);
  node.gpus[1].claims = {{Pod("a")}};
  RunFor(5s);
  node.gpus[0].claims.clear();
  RunFor(3s);
  ASSERT_EQ(accounting.Jobs().Running().size(), 1);
  const Job& job = accounting.Jobs().Running().front();
  EXPECT_EQ(job.id, "ml/a");
  EXPECT_EQ(job.labels.workload, "Job/train");
  EXPECT_DOUBLE_EQ(GpuHours(job.summary) * 3600, 15 + 7);
  EXPECT_EQ(Coverage(job.summary, job.summary.accounts[1]), 1);
  EXPECT_DOUBLE_EQ(Used()["ml"].energy_joules, 100 * (15 + 7));
}

TEST_F(ObservedJobsTest, PodsThatShareAGpuAreTogetherChargedItsTimeOnce) {
  node.gpus[0].claims = {{Pod("a")}, {Pod("b")}, {Pod("c")}};
  RunFor(10s);
  EXPECT_EQ(accounting.Jobs().Running().size(), 3);
  const UsageAmounts used = Used()["ml"];
  EXPECT_NEAR(used.gpu_seconds, 9, 1e-9);
  EXPECT_NEAR(used.energy_joules, 900, 1e-9);
}

// The holders' activity must add up to the device's, whether or not each process's is known.
TEST_F(ObservedJobsTest, ASharedGpusUtilizationIsTheDevicesOwn) {
  Gpu& gpu = node.gpus[0];
  gpu.claims = {{Pod("a")}, {Pod("b")}};
  for (Gpu& each : node.gpus) {
    each.sample.readings[Metric::kUtilization] = 0.8;
    each.sample.processes = {{.pid = 7, .uid = 0, .owners = {{OwnerKind::kPod, "1", "ml", "a"}}},
                             {.pid = 8, .uid = 0, .owners = {{OwnerKind::kPod, "2", "ml", "b"}}}};
  }
  node.gpus[1].sample.processes = {{.pid = 9, .uid = 1001}, {.pid = 10, .uid = 1002}};
  RunFor(5s);
  for (Gpu& each : node.gpus) {
    each.sample.processes[0].utilization_ratio = 0.8;
    each.sample.processes[1].utilization_ratio = 0;
  }
  RunFor(5s);
  auto used = Used();
  for (const char* owner : {"ml", ""}) {
    const UsageAmounts& amounts = used[owner];
    EXPECT_NEAR(amounts.utilization_known_seconds, amounts.gpu_seconds, 1.001) << owner;
    EXPECT_NEAR(amounts.busy_seconds / amounts.utilization_known_seconds, 0.8, 1e-6) << owner;
    EXPECT_NEAR(amounts.idle_seconds, 0, 1e-9) << owner;
  }
}

TEST_F(ObservedJobsTest, OnlyAPodThatOutlastsAPauseIsChargedForIt) {
  node.gpus[0].claims = {{Pod("stays")}};
  node.gpus[1].claims = {{Pod("ends")}};
  RunFor(11s);
  node.time += 1h;
  node.taken_at += 1h;
  node.gpus[1].claims.clear();
  RunFor(1s);
  EXPECT_EQ(accounting.Jobs().Running().front().summary.seconds, 3611);
  const Job ended = accounting.Jobs().TakeEnded().at(0);
  EXPECT_EQ(ended.summary.seconds, 10);
  EXPECT_EQ(ended.state, JobState::kInterrupted);
}

TEST_F(ObservedJobsTest, ABatchJobInsideAPodIsChargedInsteadOfThePod) {
  node.gpus[0].claims = {{Pod("slurmd")}};
  RunFor(5s);
  ASSERT_TRUE(accounting.Jobs().Start(
      {.kind = JobKind::kSlurm, .id = "1", .devices = {"GPU-0"}, .labels = {.account = "physics"}},
      {0, true, true}, node));
  RunFor(10s);
  auto used = Used();
  EXPECT_DOUBLE_EQ(used["physics"].gpu_seconds, 10);
  EXPECT_NEAR(used["ml"].gpu_seconds, 4, 1e-9);
  EXPECT_DOUBLE_EQ(used["ml"].energy_joules, 400);
}

TEST_F(ObservedJobsTest, AnIntruderOnAClaimedGpuPaysForItsEnergyAndTakesNoTime) {
  node.gpus[0].claims = {{Pod("a")}};
  RunFor(1s);
  node.gpus[0].sample.processes = {
      {.pid = 7, .uid = 0, .owners = {{OwnerKind::kPod, "uid", "other", "b"}}}};
  RunFor(10s);
  EXPECT_EQ(accounting.Jobs().Running().size(), 1);
  auto used = Used();
  EXPECT_DOUBLE_EQ(used["ml"].gpu_seconds, 10);
  EXPECT_EQ(used["other"].gpu_seconds, 0);
  EXPECT_GT(used["other"].energy_joules, 900);
  EXPECT_NEAR(used["ml"].energy_joules + used["other"].energy_joules, 1000, 1e-9);
}

TEST(UnheldUsage, TheTimeWhileANodeWasOffIsOutOfServiceOnEachOfItsDays) {
  UnheldUsage unheld(BookedUntil{"earlier boot", 5h, StartOf(100) + 23h});
  const Node node{.name = "gpu01",
                  .ready = true,
                  .time = StartOf(101) + 2h + 1min,
                  .taken_at = 1min,
                  .gpus = {{.identity = {"GPU-0"}}}};
  unheld.Book(node, {}, {}, "boot");
  const UsageBookings::Entries booked = unheld.Take().All();
  EXPECT_DOUBLE_EQ(booked.at({100, {UsageKind::kOutOfService}}).gpu_seconds, 3600);
  EXPECT_DOUBLE_EQ(booked.at({101, {UsageKind::kOutOfService}}).gpu_seconds, 7200);
  EXPECT_DOUBLE_EQ(booked.at({101, {UsageKind::kUnobserved}}).gpu_seconds, 60);

  UnheldUsage after_wrong_clock(BookedUntil{"earlier boot", 5h, StartOf(100 - 400)});
  after_wrong_clock.Book(node, {}, {}, "boot");
  EXPECT_EQ(after_wrong_clock.Take().All().size(), 1);
}

}  // namespace
}  // namespace gpuward::agent
