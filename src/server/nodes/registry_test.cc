#include "server/nodes/registry.h"

#include <gmock/gmock.h>

namespace gpuward::server {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Strings = std::vector<std::string>;

NodeStatus StatusWith(const Strings& uuids) {
  NodeStatus status{.replica = "here", .connected = true};
  for (int index = 0; const std::string& uuid : uuids)
    status.summary.gpus.push_back({.index = index++, .identity = {uuid}});
  return status;
}

TEST(BuildNodeView, ANodeThatIsDownKeepsItsGpusLastFaultInTheReason) {
  NodeEntry entry{"a", 1, {}, StatusWith({"x", "y"})};
  entry.status.connected = false;
  entry.status.summary.gpus[1].health = Health::kFailed;
  entry.status.summary.gpus[1].reason = "Xid 48";
  const std::vector<GpuSummary> gpus = BuildNodeView(entry, {}, WallTime(), true).summary.gpus;
  EXPECT_EQ(gpus.at(0).reason, "its node is not connected");
  EXPECT_EQ(gpus.at(1).reason, "its node is not connected; last reported as failed: Xid 48");
}

struct DuplicateUuids : testing::Test {
  DuplicateUuids() {
    registry.Apply({{"a", 1, {}, StatusWith({"x", "y"})}, {"b", 2, {}, StatusWith({"y", "z"})}});
  }

  Strings Flagged() const {
    Strings flagged;
    for (const auto& [name, duplicates] : registry.AllDuplicateUuids()) {
      for (const DuplicateUuid& duplicate : duplicates)
        flagged.push_back(fmt::format("{} {} {}", name, duplicate.uuid, duplicate.other_node));
    }
    return flagged;
  }

  NodeRegistry registry{"here", {}};
};

TEST_F(DuplicateUuids, EveryNodeIsFlaggedUntilOnlyOneHasTheUuid) {
  EXPECT_THAT(Flagged(), ElementsAre("a y b", "b y a"));
  registry.Apply({{"c", 3, {}, StatusWith({"y"})}});
  registry.SetStatus("a", StatusWith({"x"}));
  EXPECT_THAT(Flagged(), ElementsAre("b y c", "c y b"));
  registry.SetStatus("c", StatusWith({"w"}));
  EXPECT_THAT(Flagged(), IsEmpty());
  registry.SetStatus("a", StatusWith({"y"}));
  EXPECT_THAT(Flagged(), ElementsAre("a y b", "b y a"));
}

TEST_F(DuplicateUuids, ACardThatMayHaveMovedIsNoDuplicate) {
  const std::vector<std::function<void(NodeStatus&)>> changes{
      [](NodeStatus& status) { status.connected = false; },
      [](NodeStatus& status) { status.replica = "stopped"; },
      [](NodeStatus& status) { status.summary.gpus[0].health = Health::kLost; },
      [](NodeStatus& status) { status.summary.gpus[0].health = Health::kUnresponsive; }};
  for (const auto& change : changes) {
    NodeStatus status = StatusWith({"y"});
    change(status);
    registry.SetStatus("a", status);
    EXPECT_THAT(Flagged(), IsEmpty());
  }
}

TEST_F(DuplicateUuids, ARemovedNodeHasNone) {
  registry.Apply({{"a", 3, {.removed = true}}});
  EXPECT_THAT(Flagged(), IsEmpty());
}

TEST_F(DuplicateUuids, UuidsThatGpuwardMadeUpAreAlikeOnSoundNodes) {
  for (const char* name : {"a", "b"})
    registry.SetStatus(name, StatusWith({"GPU-808656a0-0000-0000-0000-000000019000",
                                         "unidentified-0000:19:00.0"}));
  EXPECT_THAT(Flagged(), IsEmpty());
}

}  // namespace
}  // namespace gpuward::server
