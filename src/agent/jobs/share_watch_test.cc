#include "agent/jobs/share_watch.h"

#include <gtest/gtest.h>

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

/// Of a container with 100 bytes and a third of the GPU, in two processes beside another's.
std::size_t Notices(ShareWatch& watch, std::chrono::seconds time, double memory,
                    double utilization) {
  const Owner pod{OwnerKind::kPod, "", "ml", "a", "main"};
  Node node{.name = "n", .taken_at = time, .gpus = {{.claims = {{pod, "", 100, 0.33}}}}};
  const Process half{
      .memory_used_bytes = memory / 2, .utilization_ratio = utilization / 2, .owners = {pod}};
  node.gpus[0].sample.processes = {half, half, {.memory_used_bytes = 1000, .utilization_ratio = 1}};
  watch.Annotate(node);
  EXPECT_EQ(node.gpus[0].health, Health::kOk);
  return node.gpus[0].notices.size();
}

TEST(ShareWatch, MemoryCountsAtOnceAndTheNoticeLingers) {
  ShareWatch watch;
  EXPECT_EQ(Notices(watch, 1s, 100, 0), 0);
  EXPECT_EQ(Notices(watch, 2s, 102, 0), 1);
  EXPECT_EQ(Notices(watch, 61s, 0, 0), 1);
  EXPECT_EQ(Notices(watch, 62s, 0, 0), 0);
}

TEST(ShareWatch, UtilizationCountsOnlyOnceItLasts) {
  ShareWatch watch;
  EXPECT_EQ(Notices(watch, 1s, 0, 0.9), 0);
  EXPECT_EQ(Notices(watch, 20s, 0, 0.4), 0);
  EXPECT_EQ(Notices(watch, 40s, 0, 0.9), 0);
  EXPECT_EQ(Notices(watch, 70s, 0, 0.9), 1);
}

}  // namespace
}  // namespace gpuward::agent
