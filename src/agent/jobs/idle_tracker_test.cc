#include "agent/jobs/idle_tracker.h"

#include <gtest/gtest.h>

#include "model/process_list.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using Utilizations = std::vector<std::optional<double>>;

constexpr std::nullopt_t kUnread = std::nullopt;
constexpr IdleTime kWorking;
IdleTime Exactly(std::chrono::seconds duration) { return {duration, false}; }
IdleTime AtLeast(std::chrono::seconds duration) { return {duration, true}; }

class IdleTracking : public testing::Test {
 protected:
  /// Runs one round a second, with these utilizations of the GPU and of each process.
  void Rounds(int count, std::optional<double> of_gpu, const Utilizations& of_processes) {
    for (int round = 0; round < count; ++round) {
      sample.read_at = node.taken_at += 1s;
      sample.readings[Metric::kUtilization] = of_gpu ? Reading(*of_gpu) : Absent(Missing::kError);
      sample.processes.assign(of_processes.size(), model);
      for (std::uint32_t pid = 0; pid < of_processes.size(); ++pid) {
        sample.processes[pid].pid = pid;
        sample.processes[pid].utilization_ratio = of_processes[pid];
      }
      tracker.Annotate(node);
    }
  }

  std::optional<IdleTime> Idle(std::size_t pid) const {
    return IdleTimeOf({node.gpus.data(), &sample.processes[pid]});
  }

  IdleTracker tracker;
  Node node{.name = "n", .taken_at = 1h, .max_age = 5s, .gpus = {{}}};
  Sample& sample = node.gpus[0].sample;
  Process model{.contexts = Process::Bit(ContextKind::kCompute), .started_at = 1s};
};

TEST_F(IdleTracking, TheTimeIsExactOnlyIfTheProcessWasSeenToStop) {
  Rounds(3, 0.9, {0.9, 0});
  EXPECT_EQ(Idle(0), kWorking);
  EXPECT_EQ(Idle(1), AtLeast(2s));
  Rounds(10, 0, {0, 0});
  EXPECT_EQ(Idle(0), Exactly(10s));
  EXPECT_EQ(Idle(1), AtLeast(12s));
}

TEST_F(IdleTracking, AnotherSnapshotOfTheSameRoundChangesNothing) {
  Rounds(1, 0.9, {0.9});
  Rounds(5, 0, {0});
  tracker.Annotate(node);
  EXPECT_EQ(Idle(0), Exactly(5s));
}

TEST_F(IdleTracking, AMissingReadingStartsTheCountAgain) {
  Rounds(1, 0.9, {0.9});
  Rounds(1, kUnread, {kUnread});
  EXPECT_EQ(Idle(0), std::nullopt);
  Rounds(5, 0, {0});
  EXPECT_EQ(Idle(0), AtLeast(4s));
}

TEST_F(IdleTracking, APauseOfTheAgentIsNotIdleTime) {
  Rounds(1, 0.9, {0.9});
  node.taken_at += 1h;
  Rounds(3, 0, {0});
  EXPECT_EQ(Idle(0), AtLeast(2s));
}

TEST_F(IdleTracking, AProcessThatReusesAPidInheritsNothing) {
  Rounds(60, 0, {0});
  model.started_at = node.taken_at;
  Rounds(2, 0, {0});
  EXPECT_EQ(Idle(0), AtLeast(1s));
}

TEST_F(IdleTracking, TheDeviceSpeaksForAllWhenIdleAndForALoneProcessWhenBusy) {
  Rounds(5, 0, {kUnread, kUnread});
  EXPECT_EQ(Idle(1), AtLeast(4s));
  Rounds(1, 0.9, {kUnread, kUnread});
  EXPECT_EQ(Idle(0), std::nullopt);
  EXPECT_EQ(Idle(1), std::nullopt);
  Rounds(1, 0.9, {kUnread});
  EXPECT_EQ(Idle(0), kWorking);
}

TEST_F(IdleTracking, WorkBetweenTwoRoundsCounts) {
  sample.mean_utilization = 0.2;
  Rounds(5, 0, {0});
  EXPECT_EQ(Idle(0), kWorking);
}

TEST_F(IdleTracking, WorkThatNoProcessAccountsForMayBeAnyones) {
  Rounds(60, 0, {0, 0});
  Rounds(1, 0.9, {0, 0});
  EXPECT_EQ(Idle(0), std::nullopt);
  Rounds(10, 0, {0, 0});
  EXPECT_EQ(Idle(0), AtLeast(6s));
}

TEST_F(IdleTracking, ANeighbourWhoseWorkShowsLateDoesNotEndTheIdleTime) {
  Rounds(60, 0, {0, 0});
  Rounds(1, 0.9, {0, 0});
  Rounds(1, 0.9, {0, 0.9});
  Rounds(1, 0.9, {0, 0});
  EXPECT_EQ(Idle(0), AtLeast(62s));
}

TEST_F(IdleTracking, AnMpsClientsZeroShowsNothing) {
  model.contexts = Process::Bit(ContextKind::kMps);
  Rounds(5, 0.9, {0, 0.9});
  EXPECT_EQ(Idle(0), std::nullopt);
}

TEST_F(IdleTracking, AnAmdComputeProcessesZeroShowsNothing) {
  node.gpus[0].vendor = Vendor::kAmd;
  Rounds(5, 0.9, {0, 0.1});
  EXPECT_EQ(Idle(0), std::nullopt);
}

TEST_F(IdleTracking, AProcessThatMayBeEncodingVideoIsNotIdle) {
  sample.readings[Metric::kEncoderUtilization] = 0.5;
  Rounds(5, 0.9, {0, 0.9});
  EXPECT_EQ(Idle(0), std::nullopt);
}

TEST_F(IdleTracking, APartitionIsJudgedByItsOwnReadings) {
  model.partition_uuid = "MIG-1";
  sample.partitions = {{.uuid = "MIG-1"}};
  sample.partitions[0].readings[Metric::kUtilization] = 0;
  Rounds(5, 0.9, {kUnread});
  EXPECT_EQ(Idle(0), AtLeast(4s));
}

}  // namespace
}  // namespace gpuward::agent
