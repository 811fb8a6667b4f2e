#include "server/nodes/host_check.h"

#include <gtest/gtest.h>

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

constexpr WallTime kNow(1000h);

NodeSummary SummaryWith(const std::vector<std::string>& present,
                        const std::vector<std::string>& lost = {}) {
  NodeSummary summary;
  for (const std::string& uuid : present) summary.gpus.push_back({.index = 0, .identity = {uuid}});
  for (const std::string& uuid : lost)
    summary.gpus.push_back({.identity = {uuid}, .health = Health::kLost});
  return summary;
}

struct HostCheck : testing::Test {
  bool Refuses(const HostIdentity& host, WallTime now = kNow) const {
    return IsAnotherHost(spec, status, host, now);
  }

  wire::NodeSpec spec{.key = "key"};
  wire::NodeStatus status{.summary = SummaryWith({"a", "b"}),
                          .host = {"n1", "10.0.0.1", "board", "run", {"a", "b"}},
                          .host_key = "key",
                          .original_gpus = {"a", "b"}};
};

TEST_F(HostCheck, OneKnownGpuOutweighsEveryOtherChange) {
  EXPECT_FALSE(Refuses({"n2", "10.0.0.2", "new board", "", {"b", "c"}}));
}

TEST_F(HostCheck, WithOtherGpusTheMainboardDecides) {
  EXPECT_FALSE(Refuses({"n2", "10.0.0.2", "board", "", {"c"}}));
  EXPECT_TRUE(Refuses({"n1", "10.0.0.1", "other board", "", {"c"}}));
  EXPECT_TRUE(Refuses({"n1", "10.0.0.1", "other board"}));
}

TEST_F(HostCheck, WithOtherGpusAndNoMainboardTheAddressAndTheNameDecide) {
  EXPECT_FALSE(Refuses({"n1", "10.0.0.1", "", "", {"c"}}));
  EXPECT_TRUE(Refuses({"n1", "10.0.0.2", "", "", {"c"}}));
  EXPECT_TRUE(Refuses({"n2", "10.0.0.1", "", "", {"c"}}));
}

TEST_F(HostCheck, ANodeWithABrokenDriverGetsInFromAnyAddress) {
  EXPECT_FALSE(Refuses({"n1", "10.0.0.2"}));
}

TEST_F(HostCheck, ARefusedHostStaysRefusedForADay) {
  spec.refused_hosts = {{{"n1", "10.0.0.1", "board", "clone's run", {"c"}}, kNow}};
  const HostIdentity restarted{"n1", "10.0.0.1", "board", "next run", {"c"}};
  EXPECT_TRUE(Refuses({"n1", "10.0.0.1", "board", "clone's run"}));
  EXPECT_TRUE(Refuses(restarted, kNow + 23h));
  EXPECT_FALSE(Refuses(restarted, kNow + 25h));
}

TEST_F(HostCheck, ANewJoinLetsAnyHostIn) {
  spec.key = "new key";
  EXPECT_FALSE(Refuses({"n2", "10.0.0.2", "other board", "", {"c"}}));
}

TEST_F(HostCheck, TheOriginalGpusMoveOnlyOnceTheirLossIsAccepted) {
  using Uuids = std::vector<std::string>;
  EXPECT_EQ(OriginalGpus({"a", "b"}, SummaryWith({"b", "c"}, {"a"})), (Uuids{"b", "c"}));
  EXPECT_EQ(OriginalGpus({"a"}, SummaryWith({"c"}, {"a"})), Uuids{"a"});
  EXPECT_EQ(OriginalGpus({"a"}, SummaryWith({"c"})), Uuids{"c"});
}

TEST_F(HostCheck, RefusalsAreStoredOnceAMinuteAndShownForThree) {
  const HostIdentity clone{"n2", "10.0.0.2"};
  const auto refused = WithRefusal({}, clone, kNow).value();
  EXPECT_FALSE(WithRefusal(refused, clone, kNow + 59s));
  EXPECT_EQ(WithRefusal(refused, clone, kNow + 61s).value().size(), 1);
  EXPECT_EQ(RecentRefusals(refused, kNow + 179s).size(), 1);
  EXPECT_TRUE(RecentRefusals(refused, kNow + 181s).empty());
}

TEST_F(HostCheck, ManyClonesDoNotPushEachOtherOutOfTheList) {
  const std::vector<RefusedHost> full(kMaxRefusedHosts, {{"n2"}, kNow});
  EXPECT_FALSE(WithRefusal(full, {"n3"}, kNow + 2min));
  EXPECT_EQ(WithRefusal(full, {"n3"}, kNow + 4min).value().front().host.name, "n3");
}

}  // namespace
}  // namespace gpuward::server
