#include "model/topology.h"

#include <gtest/gtest.h>

namespace gpuward {
namespace {

Gpu GpuWith(const std::string& name, GpuTopology topology) {
  return {.identity = {.uuid = name, .pci_address = name},
          .sample = {.topology = std::move(topology)}};
}

TEST(ConnectionBetween, CountsOnlyTheLinksBetweenThatPair) {
  const Gpu a = GpuWith("a", {.links = {{false, "b"}, {false, "b"}, {false, "c"}}});
  const Gpu b = GpuWith(
      "b", {.links = {{false, "a"}, {false, "a"}}, .paths = {{"a", PcieDistance::kSwitch}}});
  EXPECT_EQ(ConnectionBetween(a, b), (GpuConnection{PcieDistance::kSwitch, 2, false}));
  EXPECT_EQ(ConnectionBetween(b, a), ConnectionBetween(a, b));
  EXPECT_EQ(ConnectionBetween(b, GpuWith("c", {})), GpuConnection());
}

TEST(ConnectionBetween, ThroughSwitchesTheGpuWithFewerLinksDecides) {
  const Gpu a = GpuWith("a", {.links = std::vector<Link>(18, {true})});
  const Gpu b = GpuWith("b", {.links = std::vector<Link>(16, {true})});
  EXPECT_EQ(ConnectionBetween(a, b), (GpuConnection{PcieDistance::kUnknown, 16, true}));
}

TEST(Topology, TheDistanceFollowsFromWhereTwoPathsDiverge) {
  using enum PcieDistance;
  const PcieLocation gpu{{"host", "root", "up", "down", "gpu"}, 0};
  EXPECT_EQ(DistanceBetween(gpu, {{"host", "root", "up", "down", "function"}, 0}), kBoard);
  EXPECT_EQ(DistanceBetween(gpu, {{"host", "root", "up", "down2", "peer"}, 0}), kSwitch);
  EXPECT_EQ(DistanceBetween(gpu, {{"host", "root", "up", "down2", "up2", "down3", "peer"}, 0}),
            kSwitches);
  EXPECT_EQ(DistanceBetween(gpu, {{"host", "root2", "peer"}, 0}), kHostBridge);
  EXPECT_EQ(DistanceBetween(gpu, {{"host2", "root2", "peer"}, 0}), kNumaNode);
  EXPECT_EQ(DistanceBetween(gpu, {{"host2", "root2", "peer"}, 1}), kSystem);
  EXPECT_EQ(DistanceBetween(gpu, {}), kUnknown);
}

}  // namespace
}  // namespace gpuward
