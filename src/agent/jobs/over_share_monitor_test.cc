#include "agent/jobs/over_share_monitor.h"

#include <gtest/gtest.h>

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

/// Counts the notices for a container whose share is 100 bytes and a third of the GPU. The
/// container has two processes, and a third process belongs to somebody else.
std::size_t Notices(OverShareMonitor& monitor, std::chrono::seconds time, double memory,
                    double utilization) {
  const Owner pod{OwnerKind::kPod, "", "ml", "a", "main"};
  Node node{.name = "n", .taken_at = time, .gpus = {{.claims = {{pod, "", 100, 0.33}}}}};
  const Process half{
      .memory_used_bytes = memory / 2, .utilization_ratio = utilization / 2, .owners = {pod}};
  node.gpus[0].sample.processes = {half, half, {.memory_used_bytes = 1000, .utilization_ratio = 1}};
  monitor.Annotate(node);
  EXPECT_EQ(node.gpus[0].health, Health::kOk);
  return node.gpus[0].notices.size();
}

TEST(OverShareMonitor, MemoryCountsAtOnceAndTheNoticeLingers) {
  OverShareMonitor monitor;
  EXPECT_EQ(Notices(monitor, 1s, 100, 0), 0);
  EXPECT_EQ(Notices(monitor, 2s, 102, 0), 1);
  EXPECT_EQ(Notices(monitor, 61s, 0, 0), 1);
  EXPECT_EQ(Notices(monitor, 62s, 0, 0), 0);
}

TEST(OverShareMonitor, UtilizationCountsOnlyOnceItLasts) {
  OverShareMonitor monitor;
  EXPECT_EQ(Notices(monitor, 1s, 0, 0.9), 0);
  EXPECT_EQ(Notices(monitor, 20s, 0, 0.4), 0);
  EXPECT_EQ(Notices(monitor, 40s, 0, 0.9), 0);
  EXPECT_EQ(Notices(monitor, 70s, 0, 0.9), 1);
}

}  // namespace
}  // namespace gpuward::agent
