#include "model/node.h"

#include <gtest/gtest.h>

namespace gpuward {
namespace {

using namespace std::chrono_literals;

Node NodeReadAt(std::chrono::seconds read_at) {
  Gpu gpu{.sample = {.read_at = read_at,
                     .compute_mode = ComputeMode::kDefault,
                     .processes = {{.pid = 1, .uid = 0}, {.pid = 2, .uid = 1000}, {.pid = 3}}},
          .allocation = Allocation::kShared};
  gpu.sample.readings[Metric::kPower] = 70;
  return {.name = "n", .boot_id = "boot", .taken_at = 100s, .max_age = 5s, .gpus = {gpu}};
}

TEST(ExpireReadings, LeavesFreshReadingsAlone) {
  Node node = NodeReadAt(100s);
  ExpireReadings(node, 105s, "boot");
  EXPECT_EQ(node, NodeReadAt(100s));
}

TEST(ExpireReadings, DropsOldReadingsButKeepsTheReasonsOfMissingReadings) {
  Node node = NodeReadAt(89s);
  ExpireReadings(node, 100s, "boot");
  const Gpu& gpu = node.gpus[0];
  EXPECT_EQ(gpu.sample.readings[Metric::kPower], Absent(Missing::kStale));
  EXPECT_EQ(gpu.sample.readings[Metric::kFanSpeed], Absent(Missing::kNotSupported));
  EXPECT_TRUE(gpu.sample.processes.empty());
  EXPECT_EQ(gpu.allocation, Allocation::kUnavailable);
  EXPECT_FALSE(IsUp(gpu));
  EXPECT_EQ(gpu.health, Health::kWarning);
  EXPECT_EQ(gpu.reasons.at(0).code, "slow_driver");
}

TEST(ExpireReadings, ADeadAgentsGpusAreNotOk) {
  for (const auto& [now, boot] : {std::pair(106s, "boot"), std::pair(101s, "next boot")}) {
    Node node = NodeReadAt(100s);
    ExpireReadings(node, now, boot);
    EXPECT_EQ(node.gpus[0].health, Health::kUnresponsive);
    EXPECT_EQ(node.gpus[0].reasons.at(0).code, "agent_stale");
    EXPECT_FALSE(node.gpus[0].sample.readings[Metric::kPower]);
  }
}

TEST(KeepProcessesOfUser, HidesAProcessWhoseUserIsUnknown) {
  Node node = NodeReadAt(100s);
  KeepProcessesOfUser(node, 1000);
  ASSERT_EQ(node.gpus[0].sample.processes.size(), 1);
  EXPECT_EQ(node.gpus[0].sample.processes[0].pid, 2);

  node = NodeReadAt(100s);
  KeepProcessesOfUser(node, std::nullopt);
  EXPECT_TRUE(node.gpus[0].sample.processes.empty());
}

}  // namespace
}  // namespace gpuward
