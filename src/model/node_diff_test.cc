#include "model/node_diff.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "model/host_ranges.h"

namespace gpuward {
namespace {

using enum Metric;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::UnorderedElementsAre;
using Strings = std::vector<std::string>;

Node SoundNode(int gpus = 4) {
  Node node{.name = "n", .drivers = {{Vendor::kNvidia, DriverState::kOk, "590"}}};
  for (int i = 0; i < gpus; ++i) {
    Gpu& gpu = node.gpus.emplace_back(
        Gpu{.index = i,
            .identity = {fmt::format("GPU-{}", i), "H100", fmt::format("0000:1{}:00.0", i), "a:b"},
            .sample = {.attributes = {{"vbios_version", "96"}}}});
    for (const auto& [metric, value] : {std::pair{kUtilization, 0},
                                        {kEccEnabled, 1},
                                        {kPowerLimit, 700},
                                        {kActiveLinks, 18},
                                        {kPcieLanes, 16},
                                        {kPcieMaxLanes, 16},
                                        {kPcieMaxGeneration, 5}})
      gpu.sample.readings[metric] = value;
  }
  return node;
}

std::string Place(const Strings& nodes, const GpuSubset& gpus) {
  return FoldHostNames(nodes) + (gpus.indices ? ":" + FoldNumbers(*gpus.indices) : "");
}

/// The nodes are named n0, n1 and so on.
struct NodeDiffTest : testing::Test {
  Readings& ReadingsOf(int node, int gpu) { return nodes[node].gpus[gpu].sample.readings; }

  std::vector<NodeView> Views() const {
    std::vector<NodeView> views;
    views.reserve(nodes.size());
    for (const Node& node : nodes) {
      views.push_back({.name = fmt::format("n{}", views.size()),
                       .state = NodeState::kUp,
                       .summary = SummarizeNode(node)});
    }
    return views;
  }

  void Compare() { Compare(Views()); }
  void Compare(const std::vector<NodeView>& views) {
    diff = DiffNodes(views);
    differences.clear();
    gaps.clear();
    for (const NodeGroup& group : diff.groups) {
      for (const Difference& one : group.differences) {
        differences.push_back(fmt::format("{} {} {}/{}", Place(one.nodes, one.gpus),
                                          EnumName(one.property), one.value, one.usual));
      }
      for (const NotCompared& gap : group.not_compared) {
        gaps.push_back(fmt::format("{} {} {}", Place(gap.nodes, gap.gpus), EnumName(gap.reason),
                                   gap.properties.size()));
      }
    }
  }

  std::vector<Node> nodes = std::vector(3, SoundNode());
  NodeDiff diff;
  Strings differences;
  Strings gaps;  // Each ends with the number of its properties.
};

TEST_F(NodeDiffTest, SoundNodesAreOneGroupWithNothingToSay) {
  Compare();
  ASSERT_EQ(diff.groups.size(), 1);
  EXPECT_EQ(diff.groups[0].compared_nodes, 3);
  EXPECT_FALSE(diff.HasFindings());
  EXPECT_THAT(gaps, IsEmpty());
}

TEST_F(NodeDiffTest, EachPropertyIsComparedDownToTheGpu) {
  nodes[0].drivers[0].version = "570";
  nodes[0].gpus[3].sample.attributes[0].value = "95";
  for (int gpu = 0; gpu < 4; ++gpu) ReadingsOf(1, gpu)[kEccEnabled] = 0;
  ReadingsOf(1, 1)[kPowerLimit] = ReadingsOf(1, 2)[kPowerLimit] = 500;
  ReadingsOf(2, 0)[kActiveLinks] = 17;
  ReadingsOf(2, 1)[kPcieLanes] = ReadingsOf(2, 1)[kPcieSlotLanes] = 8;
  ReadingsOf(2, 2)[kPcieMaxGeneration] = 4;
  Compare();
  EXPECT_THAT(differences, ElementsAre("n0 driver_version 570/590", "n0:3 vbios_version 95/96",
                                       "n1 ecc_mode off/on", "n1:1-2 power_limit 500 W/700 W",
                                       "n2:0 links_up 17/18", "n2:1 pcie_lanes x8/x16",
                                       "n2:2 pcie_max_generation Gen4/Gen5"));
  EXPECT_TRUE(diff.HasFindings());
}

TEST_F(NodeDiffTest, ANarrowLinkDiffersOnlyOnceItHasBeenNarrowUnderLoad) {
  ReadingsOf(0, 1)[kPcieLanes] = 1;
  Compare();
  EXPECT_THAT(differences, IsEmpty());
  EXPECT_THAT(gaps, ElementsAre("n0:1 idle_link 1"));
  AddReason(nodes[0].gpus[1], {"pcie_degraded", "", ""});
  Compare();
  EXPECT_THAT(differences, ElementsAre("n0:1 pcie_lanes x1/x16"));
}

TEST_F(NodeDiffTest, LinksThatMigHasTurnedOffAreNoDifference) {
  ReadingsOf(0, 0)[kActiveLinks] = 0;
  ReadingsOf(0, 0)[kPartitioningEnabled] = 1;
  Compare();
  EXPECT_THAT(differences, IsEmpty());
  EXPECT_THAT(gaps, ElementsAre("n0:0 not_reported 1"));
}

TEST_F(NodeDiffTest, GpusThatDifferAlikeInEveryNodeAreNoDifference) {
  for (int node = 0; node < 3; ++node) ReadingsOf(node, 1)[kPowerLimit] = 0;
  Compare();
  EXPECT_THAT(differences, IsEmpty());
}

TEST_F(NodeDiffTest, ATieListsEveryValueUnlessTheOtherGpusBreakIt) {
  nodes.pop_back();
  nodes[0].drivers[0].version = "570";
  ReadingsOf(1, 2)[kPowerLimit] = 500;
  Compare();
  EXPECT_THAT(differences, ElementsAre("n0 driver_version 570/", "n1 driver_version 590/",
                                       "n1:2 power_limit 500 W/700 W"));
}

TEST_F(NodeDiffTest, UnknownValuesAreListedWithTheirReasonAndAreNoDifference) {
  nodes.resize(5, SoundNode());
  nodes[1].gpus[2].sample.readings.Drop(Missing::kSuspended);
  nodes[1].gpus[2].sample.suspended = true;
  nodes[4].drivers[0].version = "570";
  std::vector<NodeView> views = Views();
  for (GpuSummary& gpu : views[2].summary.gpus) {
    gpu.values.resize(11);
    gpu.vbios.clear();
    gpu.links.reset();
  }
  views[3].summary.gpus[0].health = Health::kUnresponsive;
  views[4].state = NodeState::kDown;
  Compare(views);
  EXPECT_THAT(differences, IsEmpty());
  EXPECT_THAT(gaps, UnorderedElementsAre("n1:2 not_reported 5", "n2 old_agent 4",
                                         "n3:0 gpu_unavailable 6", "n4 not_connected 7"));
}

TEST_F(NodeDiffTest, ALostOrReplacedGpuKeepsItsNodeInTheGroup) {
  const NodeSummary whole = SummarizeNode(nodes[0]);
  nodes[0].gpus.erase(nodes[0].gpus.begin());
  nodes[1].gpus[1].identity.uuid = "GPU-new";
  ReadingsOf(0, 2)[kPowerLimit] = 500;
  std::vector<NodeView> views = Views();
  for (NodeView& view : views) view.summary = AddLostGpus(whole, view.summary);
  Compare(views);
  EXPECT_EQ(diff.groups.size(), 1);
  EXPECT_THAT(differences, ElementsAre("n0:3 power_limit 500 W/700 W"));
  EXPECT_THAT(gaps, ElementsAre("n0: gpu_unavailable 6"));
}

TEST_F(NodeDiffTest, OtherModelsOrCountsMakeOtherGroups) {
  nodes.push_back(SoundNode(2));
  nodes.push_back(SoundNode());
  nodes[4].gpus[0].identity.name = "A100";
  nodes[3].drivers[0].version = nodes[4].drivers[0].version = "570";
  Compare();
  ASSERT_EQ(diff.groups.size(), 3);
  EXPECT_THAT(diff.groups[2].models, ElementsAre(ModelCount{Vendor::kNvidia, "A100", 1},
                                                 ModelCount{Vendor::kNvidia, "H100", 3}));
  EXPECT_THAT(differences, IsEmpty());
  EXPECT_THAT(gaps, ElementsAre("n3 no_peer 7", "n4 no_peer 7"));
}

TEST_F(NodeDiffTest, NodesThatDifferAlikeShareOneEntryInALargeFleet) {
  std::vector<NodeView> views(10'000, Views().front());
  for (int i = 0; i < 10'000; ++i) {
    views[i].name = fmt::format("n{:05}", i);
    if (i >= 7000) views[i].summary.drivers[0].version = "570";
  }
  Compare(views);
  EXPECT_THAT(differences, ElementsAre("n[07000-09999] driver_version 570/590"));
}

TEST_F(NodeDiffTest, ADuplicateUuidNamesAllItsNodes) {
  std::vector<NodeView> views = Views();
  views[0].duplicate_uuids = {{"GPU-0", "elsewhere"}};
  views[2].duplicate_uuids = {{"GPU-0", "elsewhere"}};
  Compare(views);
  ASSERT_EQ(diff.duplicate_uuids.size(), 1);
  EXPECT_THAT(diff.duplicate_uuids[0].nodes, ElementsAre("elsewhere", "n0", "n2"));
  EXPECT_TRUE(diff.HasFindings());
}

}  // namespace
}  // namespace gpuward
