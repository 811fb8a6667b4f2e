// Tests the breaker's rules together with its database, as one or two replicas use them.

#include <algorithm>

#include <gtest/gtest.h>

#include "model/event.h"
#include "server/repair/breaker_store.h"
#include "store/sqlite.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;
using enum RepairStep;
using Names = std::vector<std::string>;

std::string NodeName(int number) { return fmt::format("n{:04}", number); }

Names NodeNames(std::initializer_list<int> numbers) {
  Names names;
  for (const int number : numbers) names.push_back(NodeName(number));
  return names;
}

std::unique_ptr<store::SqlConnection> NewDatabase() {
  std::unique_ptr<store::SqlConnection> sql = store::SqliteDatabase::OpenTemporary().value();
  for (const std::string_view script : FleetSchema().migrations)
    EXPECT_TRUE(sql->Script(std::string(script)));
  return sql;
}

/// The nodes with even numbers are connected to the replica `a`, and the others to `b`.
class Breaker : public testing::Test {
 protected:
  void Join(int count) {
    const Result<> joined = database.ChangeNodes([&]() -> Result<> {
      for (int node = 0; node < count; ++node) TRY(database.PutSpec(NodeName(node), {.key = "k"}));
      return {};
    });
    ASSERT_TRUE(joined);
    for (NodeRegistry* replica : {&a, &b}) {
      replica->Replicas().alive = {"a", "b"};
      CatchUp(*replica);
    }
    for (int node = 0; node < count; ++node) Report(node, {});
  }

  void CatchUp(NodeRegistry& replica) {
    replica.Apply(database.NodesChangedAfter(replica.Revision(), replica.ReplicaId()).value());
  }

  /// Unless the report is `stored`, only the node's own replica knows of it.
  void Report(int node, NodeSummary summary, bool connected = true, bool stored = true) {
    NodeRegistry& replica = node % 2 == 0 ? a : b;
    const NodeStatus next{.session = 1,
                          .replica = replica.ReplicaId(),
                          .connected = connected,
                          .summary = std::move(summary)};
    replica.SetStatus(NodeName(node), next);
    if (stored) EXPECT_TRUE(database.PutStatuses({{NodeName(node), next}}));
  }

  /// A repair that started later than all those before it, of a GPU that has no fault.
  NodeSummary Repairing(RepairStep step = kAwaitingPermit, std::string id = "r") {
    return {.repairs = {{.id = std::move(id), .step = step, .started_at = now += 1ms}}};
  }

  static NodeSummary Failed(NodeSummary summary = {}, std::string code = "xid_48") {
    summary.gpus.push_back({.health = Health::kFailed, .code = std::move(code)});
    return summary;
  }

  void Drain(int node) {
    EXPECT_TRUE(
        database.ChangeNodes([&, spec = database.GetNode(NodeName(node)).value().spec]() mutable {
          spec.drain_reason = "";
          return database.PutSpec(NodeName(node), spec);
        }));
  }

  FleetSnapshot SnapshotOf(NodeRegistry& replica) const {
    FleetSnapshot fleet{.revision = replica.Revision(),
                        .replica = replica.ReplicaId(),
                        .alive_replicas = replica.Replicas().alive,
                        .now = now};
    for (const auto& [name, node] : replica.All()) {
      fleet.nodes.push_back(node);
      for (const std::string& id : RepairsThatNeedPermit(node->status.summary)) {
        if (is_settled) fleet.settled.emplace(name, id);
      }
    }
    return fleet;
  }

  BreakerDecision Decide(NodeRegistry& replica) {
    return DecideAndStore(database, SnapshotOf(replica), limits).value();
  }

  /// Lets both replicas decide, and returns the nodes that are told to go ahead.
  Names Permitted() {
    answers.clear();
    for (NodeRegistry* replica : {&a, &b}) {
      CatchUp(*replica);
      BreakerDecision decision = Decide(*replica);
      answers.merge(decision.answers);
      status = decision.status;
    }
    Names permitted;
    for (const auto& [node, answer] : answers) {
      if (!answer.repair_ids.empty()) permitted.push_back(node);
    }
    return permitted;
  }

  void Reset() {
    const Receipt record{"", {.id = "reset", .time = now}};
    EXPECT_TRUE(ResetBreaker(database, SnapshotOf(a), record));
  }

  WallTime now = WallTime(1000h);
  FleetStore database{NewDatabase()};
  NodeRegistry a{"a", now};
  NodeRegistry b{"b", now};
  BreakerLimits limits{{.nodes = 1, .percent = 5}, {.nodes = 3, .percent = 5}};
  bool is_settled = true;
  std::map<std::string, RepairPermit> answers;
  BreakerStatus status;
};

TEST(NodeCount, IsANumberOrAPercentageWithAMinimum) {
  const auto of = [](std::string_view text, int fleet_size) {
    return NodeCount::Parse("--flag", text, 3).value().Of(fleet_size);
  };
  EXPECT_EQ(of("8", 1000), 8);
  EXPECT_EQ(of("5%", 1019), 50);
  EXPECT_EQ(of("0.5%", 1000), 5);
  EXPECT_EQ(of("5%", 10), 3);
  for (const std::string_view bad : {"", "%", "2", "-4", "0%", "101%", "nan%", "3.5", "9999999999"})
    EXPECT_FALSE(NodeCount::Parse("--flag", bad, 3)) << bad;
}

TEST_F(Breaker, NodesTakeTurnsInTheOrderInWhichTheirRepairsStarted) {
  Join(40);
  for (const int node : {7, 2, 4, 1}) Report(node, Repairing());
  EXPECT_EQ(Permitted(), NodeNames({2, 7}));
  EXPECT_EQ(status.waiting, NodeNames({1, 4}));
  EXPECT_TRUE(answers.at(NodeName(4)).refusal.contains("as many nodes are in repair"));
  Report(2, Repairing(kRepaired));
  EXPECT_EQ(Permitted(), NodeNames({4, 7}));
  EXPECT_EQ(status.in_repair, NodeNames({4, 7}));
}

TEST_F(Breaker, ARepairWaitsOutTheDelay) {
  Join(4);
  Report(0, Repairing());
  is_settled = false;
  EXPECT_EQ(Permitted(), Names());
  EXPECT_TRUE(answers.at(NodeName(0)).refusal.contains("whether other nodes fail"));
  is_settled = true;
  EXPECT_EQ(Permitted(), NodeNames({0}));
}

TEST_F(Breaker, ANodesSecondRepairNeedsNoSecondPlace) {
  Join(4);
  Report(0, Repairing());
  Permitted();
  Report(1, Repairing());
  NodeSummary both = Repairing(kAwaitingJobs);
  both.repairs.push_back(Repairing(kAwaitingPermit, "s").repairs[0]);
  Report(0, both);
  EXPECT_EQ(Permitted(), NodeNames({0}));
  EXPECT_EQ(answers.at(NodeName(0)).repair_ids, (Names{"r", "s"}));
}

TEST_F(Breaker, ReplicasThatHaveNotHeardOfEachOthersNodesGiveAwayOnePlaceOnce) {
  Join(4);
  Permitted();
  for (const int node : {1, 0}) Report(node, Repairing(), true, false);
  EXPECT_EQ(Decide(a).answers.at(NodeName(0)).repair_ids, Names{"r"});
  EXPECT_EQ(Decide(b).answers.at(NodeName(1)).repair_ids, Names());
  EXPECT_EQ(Permitted(), NodeNames({0}));
}

TEST_F(Breaker, ANodeThatStaysAwayKeepsItsPlaceUntilItIsDrained) {
  Join(4);
  Report(0, Repairing());
  Permitted();
  Report(0, Repairing(kRebooting), false);
  Report(1, Repairing());
  now += 24h;
  EXPECT_EQ(Permitted(), Names());
  Drain(0);
  EXPECT_EQ(Permitted(), NodeNames({1}));
}

TEST_F(Breaker, AWaitingNodeThatIsAwayHoldsNobodyUp) {
  Join(4);
  Report(0, Repairing(), false);
  Report(1, Repairing());
  EXPECT_EQ(Permitted(), NodeNames({1}));
}

TEST_F(Breaker, RepairsThatHaveLostTheirPermitsGoFirstAndKeepToTheLimit) {
  Join(4);
  Report(0, Repairing());
  for (const int node : {1, 2}) Report(node, Repairing(kAwaitingJobs));
  EXPECT_EQ(Permitted(), NodeNames({1}));
}

TEST_F(Breaker, ARepairThatSkipsTheBreakerTakesUpAPlace) {
  Join(4);
  NodeSummary skipping = Repairing(kAwaitingJobs);
  skipping.repairs[0].skips_breaker = true;
  Report(0, skipping);
  Report(1, Repairing());
  EXPECT_EQ(Permitted(), Names());
  EXPECT_EQ(status.in_repair, NodeNames({0}));
}

TEST_F(Breaker, AThousandNodesThatFailAtOnceGetNoPermitUntilAReset) {
  Join(1000);
  is_settled = false;
  for (int node = 0; node < 1000; ++node) {
    Report(node, Failed(Repairing()));
    if (node % 40 == 0) EXPECT_EQ(Permitted(), Names());
  }
  is_settled = true;
  EXPECT_EQ(Permitted(), Names());
  EXPECT_EQ(status.waiting.size(), 1000);
  now += 24h;
  EXPECT_EQ(Permitted(), Names());
  EXPECT_TRUE(status.stopped_at);

  Reset();
  EXPECT_EQ(Permitted().size(), 50);
  EXPECT_EQ(Permitted().size(), 50);
  EXPECT_FALSE(status.stopped_at);
}

TEST_F(Breaker, AStopWithdrawsAPermitAndAResetGivesItBack) {
  Join(6);
  Report(3, Failed(Repairing()));
  EXPECT_EQ(Permitted(), NodeNames({3}));
  Report(3, Failed(Repairing(kAwaitingJobs)));
  Report(0, Failed(Repairing()));
  EXPECT_EQ(Permitted(), NodeNames({3}));
  Report(1, {.findings = {{"driver_unusable", "", "", now, Health::kFailed}}});
  EXPECT_EQ(Permitted(), Names());
  EXPECT_EQ(status.stopped_by, NodeNames({0, 1, 3}));
  EXPECT_TRUE(answers.at(NodeName(3)).refusal.contains("has stopped all repair"));

  Reset();
  EXPECT_EQ(Permitted(), NodeNames({3}));
  EXPECT_EQ(status.recently_failed, Names());
  EXPECT_EQ(database.Audit({{}, now + 1h, "reset", 1}, {}).value().size(), 1);
}

TEST_F(Breaker, OnlyNewFaultsCount) {
  Join(6);
  for (const int node : {0, 1, 2}) Report(node, Failed());
  Permitted();
  EXPECT_FALSE(status.stopped_at) << "no repair has asked for a permit";
  now += kFailureWindow;
  Report(3, Failed(Repairing()));
  EXPECT_EQ(Permitted(), NodeNames({3}));
  EXPECT_EQ(status.recently_failed, NodeNames({3}));
  for (const int node : {0, 1}) Report(node, Failed(Failed()));
  Permitted();
  EXPECT_EQ(status.stopped_by, NodeNames({0, 1, 3}));
}

TEST_F(Breaker, AFailureStillCountsAfterItsRepair) {
  Join(6);
  for (const int node : {0, 1}) {
    Report(node, Failed(Repairing()));
    EXPECT_EQ(Permitted(), NodeNames({node}));
    Report(node, Repairing(kRepaired));
    Permitted();
    now += 4min;
  }
  Report(2, Failed(Repairing()));
  EXPECT_EQ(Permitted(), Names());
  EXPECT_EQ(status.stopped_by, NodeNames({0, 1, 2}));
}

TEST_F(Breaker, ADetachOrARepairIsNoFailure) {
  Join(4);
  Report(0, Failed({}, std::string(kDetachedCode)));
  Report(1, Failed(Repairing(kRepaired), std::string(kInRepairCode)));
  Report(2, Failed(Repairing(kRebooting), "vanished"));
  Report(3, {}, false);
  Permitted();
  EXPECT_EQ(status.recently_failed, Names());
}

}  // namespace
}  // namespace gpuward::server
