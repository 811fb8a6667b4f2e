// Each second of a GPU is booked once, whatever its jobs did while no agent was running.

#include <gtest/gtest.h>

#include "agent/jobs/accounting.h"
#include "base/time/clock.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

constexpr WallTime kBootTime(1'798'171'823s);
constexpr auto kLastSave = 100s;
constexpr auto kRestart = 200s;

Node NodeAt(nanoseconds since_boot) {
  Node node{.name = "gpu01", .time = kBootTime + since_boot, .taken_at = since_boot, .max_age = 5s};
  node.ready = true;
  node.gpus.push_back({.index = 0, .identity = {"GPU-a"}});
  return node;
}

Job JobBetween(JobKind kind, nanoseconds start, nanoseconds end) {
  Job job{.kind = kind, .id = "42", .devices = {"GPU-a"}, .boot_id = "boot", .started_at = start};
  job.summary = {kBootTime + start, kBootTime + end, Seconds(end - start)};
  OpenAccounts(job, NodeAt(end).gpus);
  return job;
}

UsageAccounting Restarted(std::vector<Job> stored, std::optional<nanoseconds> epilog_at = {}) {
  return {JobTracker(std::move(stored), "boot", [&](const Job&) { return epilog_at; }),
          {.capacity = BookedUntil{"boot", kLastSave, kBootTime + kLastSave}},
          "boot"};
}

/// Runs the restarted agent's first rounds, in which it finds the pods in `observed`.
double UnobservedSeconds(UsageAccounting& accounting, const std::vector<Job>& observed = {}) {
  for (const nanoseconds since_boot : {kRestart, kRestart + 1s, kRestart + 2s}) {
    const Node node = NodeAt(since_boot);
    accounting.AddToTotals(node, {}, {});
    accounting.Jobs().FollowObserved(node, observed, [] { return 1; });
  }
  const UsageBookings bookings = accounting.Unheld().Take();
  double seconds = 0;
  for (const auto& [key, amounts] : bookings.All())
    seconds += key.second.kind == UsageKind::kUnobserved ? amounts.gpu_seconds : 0;
  return seconds;
}

TEST(ResumedUsage, AJobThatOutlastsTheAgentsAbsenceTakesAllOfIt) {
  UsageAccounting with_job = Restarted({JobBetween(JobKind::kSlurm, 50s, kLastSave)});
  EXPECT_NEAR(UnobservedSeconds(with_job), 0, 1e-6);
  const Job pod = JobBetween(JobKind::kPod, 50s, kLastSave);
  UsageAccounting with_pod = Restarted({pod});
  EXPECT_NEAR(UnobservedSeconds(with_pod, {pod}), 0, 1e-6);
}

TEST(ResumedUsage, TheTimeUntilAnUnansweredEpilogIsOnlyTheJobs) {
  UsageAccounting accounting = Restarted({JobBetween(JobKind::kSlurm, 50s, kLastSave)}, 130s);
  EXPECT_NEAR(UnobservedSeconds(accounting), 70, 1e-6);
}

TEST(ResumedUsage, TheTimeBeforeAnUnansweredPrologIsUnobserved) {
  UsageAccounting accounting = Restarted({});
  accounting.Jobs().StartLate(JobBetween(JobKind::kSlurm, 160s, 160s), {}, NodeAt(kRestart));
  EXPECT_NEAR(UnobservedSeconds(accounting), 60, 1e-6);
}

TEST(ResumedUsage, AJobThatCameAndWentIsNotAlsoUnobserved) {
  UsageAccounting accounting = Restarted({});
  accounting.Jobs().StartLate(JobBetween(JobKind::kSlurm, 160s, 160s), 170s, NodeAt(kRestart));
  EXPECT_NEAR(UnobservedSeconds(accounting), 90, 1e-6);
}

TEST(ResumedUsage, TheTimeSinceAVanishedPodWasLastSeenIsUnobserved) {
  UsageAccounting accounting = Restarted({JobBetween(JobKind::kPod, 50s, kLastSave)});
  EXPECT_NEAR(UnobservedSeconds(accounting), 100, 1e-6);
}

TEST(ResumedUsage, AProcessesTimeIsTakenFromTheEntryThatHadIt) {
  UsageAccounting accounting = Restarted({});
  // The GPU is read while the agent is starting, and is later unavailable between two rounds.
  for (int second = 0; second < 10; ++second) {
    Node node = NodeAt(kRestart + second * 1s);
    node.ready = second >= 3;
    Gpu& gpu = node.gpus.front();
    gpu.allocation = second == 6 ? Allocation::kUnavailable : Allocation::kShared;
    gpu.sample.read_at = node.taken_at - (second == 6 ? 1s : 0s);
    gpu.sample.readings[Metric::kRunningProcesses] = 1.0;
    gpu.sample.processes = {{.pid = 7}};
    accounting.AddToTotals(node, accounting.Annotate(node), {});
  }
  const UsageBookings bookings = accounting.Unheld().Take();
  std::map<UsageKind, double> seconds;
  for (const auto& [key, amounts] : bookings.All()) seconds[key.second.kind] += amounts.gpu_seconds;
  EXPECT_NEAR(seconds[UsageKind::kUsed], 9, 1e-6);
  EXPECT_NEAR(seconds[UsageKind::kUnobserved], 100, 1e-6);
  EXPECT_NEAR(seconds[UsageKind::kFree], 0, 1e-6);
  EXPECT_NEAR(seconds[UsageKind::kOutOfService], 0, 1e-6);
}

}  // namespace
}  // namespace gpuward::agent
