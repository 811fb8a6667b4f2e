#include "agent/fleet/gpu_idle_times.h"

#include <gtest/gtest.h>

#include "agent/jobs/idle_tracker.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

/// The seconds, and whether they are a lower bound.
using Reported = std::pair<std::optional<double>, bool>;

class GpuIdleTiming : public testing::Test {
 protected:
  /// Runs one round a second, and returns what the node would then report.
  Reported Rounds(int count, std::optional<double> utilization) {
    for (int round = 0; round < count; ++round) {
      gpu.sample.read_at = node.taken_at += 1s;
      gpu.sample.readings[Metric::kUtilization] =
          utilization ? Reading(*utilization) : Absent(Missing::kError);
      tracker.Annotate(node);
      times.Observe(node);
    }
    NodeSummary summary = SummarizeNode(node);
    times.AddTo(summary, node);
    return {summary.gpus[0].idle_seconds, summary.gpus[0].idle_is_lower_bound};
  }

  IdleTracker tracker;
  GpuIdleTimes times;
  Node node{.name = "n", .taken_at = 1h, .max_age = 5s, .gpus = {{}}};
  Gpu& gpu = node.gpus[0];
  const Claim job{{OwnerKind::kSlurm, "42"}};
};

TEST_F(GpuIdleTiming, AClaimIsTimedFromItsStartOrFromItsLastWork) {
  EXPECT_EQ(Rounds(60, 0), Reported());
  gpu.claims = {job};
  EXPECT_EQ(Rounds(5, 0), Reported(4, true));
  EXPECT_EQ(Rounds(1, 0.9), Reported(0, false));
  EXPECT_EQ(Rounds(7, 0), Reported(7, false));
}

TEST_F(GpuIdleTiming, TheNextJobOrANewProcessStartsTheCountAgain) {
  gpu.claims = {job};
  Rounds(60, 0);
  gpu.claims[0].owner.id = "43";
  EXPECT_EQ(Rounds(10, 0), Reported(9, true));
  gpu.sample.processes = {{.pid = 7}};
  EXPECT_EQ(Rounds(3, 0), Reported(2, true));
}

TEST_F(GpuIdleTiming, AMissingReadingOrAPauseOfTheAgentIsNotIdleTime) {
  gpu.claims = {job};
  Rounds(60, 0);
  EXPECT_EQ(Rounds(1, std::nullopt), Reported());
  EXPECT_EQ(Rounds(3, 0), Reported(2, true));
  node.taken_at += 1h;
  EXPECT_EQ(Rounds(2, 0), Reported(1, true));
}

TEST_F(GpuIdleTiming, APartitionedGpuIsIdleOnlyWhileEachClaimedPartitionIs) {
  gpu.sample.partitions = {{.uuid = "MIG-1"}, {.uuid = "MIG-2"}};
  gpu.sample.partitions[0].readings[Metric::kUtilization] = 0;
  gpu.sample.partitions[1].readings[Metric::kUtilization] = 0.9;
  gpu.claims = {{job.owner, "MIG-1"}};
  EXPECT_EQ(Rounds(5, std::nullopt), Reported(4, true));
  gpu.claims.push_back({job.owner, "MIG-2"});
  EXPECT_EQ(Rounds(1, std::nullopt), Reported(0, false));
}

}  // namespace
}  // namespace gpuward::agent
