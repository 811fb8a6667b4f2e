#include "server/backup/restore_plan.h"

#include <gtest/gtest.h>

namespace gpuward::server::backup {
namespace {

using namespace std::chrono_literals;
using enum Effect;
using Effects = std::map<Effect, std::set<std::string>>;

constexpr WallTime kNow(1000h);

class RestorePlanTest : public testing::Test {
 protected:
  void AddToken(const std::string& name, Role role, bool reusable = true) {
    backup.tokens[name] = target.tokens[name] = {
        .name = name, .role = role, .created = kNow - 1h, .reusable = reusable};
  }

  void AddOneTokenOfEachKind() {
    AddToken("admin", Role::kAdmin);
    AddToken("ada", Role::kOperator);
    AddToken("boot", Role::kJoin);
    AddToken("once", Role::kJoin, false);
  }

  void SetNode(const NodeSpec& then, const NodeSpec& now) {
    backup.nodes["n"] = {"n", 1, then, NodeStatus{.session = 1}};
    target.nodes["n"] = {"n", 2, now, NodeStatus{.session = 2}};
  }

  RestorePlan Plan(RestorePolicy policy = {}) const {
    return PlanRestore(backup, {.members = target, .audit = audit}, policy, kNow);
  }

  static std::set<std::string> Valid(const RestorePlan& plan) {
    std::set<std::string> names;
    for (const auto& [hash, token] : plan.members.tokens) {
      if (!token.expires || *token.expires >= kNow) names.insert(token.name);
    }
    return names;
  }

  FleetMembers backup{.revision = 5, .authority = "ours"};
  FleetMembers target{.revision = 9, .authority = "ours"};
  AuditComparison audit{.shared = 1};
};

TEST_F(RestorePlanTest, PeoplesTokensExpireAndJoinTokensThatTheTargetStillHasAreKept) {
  AddOneTokenOfEachKind();
  EXPECT_EQ(Plan().effects, (Effects{{kTokenExpires, {"ada"}}, {kTokenKept, {"boot", "once"}}}));
  EXPECT_EQ(Valid(Plan()), (std::set<std::string>{"boot", "once"}));
  EXPECT_EQ(Valid(Plan({.keep_tokens = true})), (std::set<std::string>{"ada", "boot", "once"}));
}

TEST_F(RestorePlanTest, WithNothingToCompareATokenThatWorksOnceIsNeverKept) {
  AddOneTokenOfEachKind();
  EXPECT_TRUE(Valid(PlanRestore(backup, {}, {}, kNow)).empty());
  EXPECT_EQ(Valid(PlanRestore(backup, {}, {.keep_tokens = true}, kNow)),
            (std::set<std::string>{"ada", "boot"}));
}

TEST_F(RestorePlanTest, RevokedTokensComeBackOnlyOnRequestAndUsedUpOnesNever) {
  AddOneTokenOfEachKind();
  target.tokens.clear();
  EXPECT_TRUE(Plan({.keep_tokens = true}).members.tokens.empty());
  EXPECT_EQ(Valid(Plan({.keep_tokens = true, .undo_revocations = true})),
            (std::set<std::string>{"ada", "boot"}));
}

TEST_F(RestorePlanTest, ATokenThatWasReplacedUnderItsNameStaysRevoked) {
  AddToken("ada", Role::kViewer);
  target.tokens = {{"another hash", backup.tokens["ada"]}};
  EXPECT_EQ(Plan({.keep_tokens = true}).effects,
            (Effects{{kTokenStaysRevoked, {"ada"}}, {kTokenLost, {"ada"}}}));
}

TEST_F(RestorePlanTest, ATokenThatAnEarlierRestoreExpiredStaysExpired) {
  AddToken("ada", Role::kViewer);
  target = Plan().members;
  EXPECT_TRUE(Valid(Plan({.keep_tokens = true})).empty());
}

TEST_F(RestorePlanTest, ATargetThatIsOlderThanTheBackupRevokesNothing) {
  AddToken("ada", Role::kViewer);
  target.tokens.clear();
  SetNode({.key = "new", .revoked_at_revision = 3}, {.key = "old"});
  audit = {.shared = 1, .target_is_behind = true, .unseen_tokens = {"ada"}, .unseen_joins = {"n"}};
  const RestorePlan plan = Plan({.keep_tokens = true});
  EXPECT_EQ(plan.target, TargetState::kBehind);
  EXPECT_EQ(plan.effects, (Effects{{kTokenKept, {"ada"}}}));
  EXPECT_EQ(plan.members.nodes.at("n").spec.key, "new");
}

TEST_F(RestorePlanTest, ANodeThatWasRevokedAndThenRemovedComesBackRevoked) {
  SetNode({.key = "old"}, {.removed = true, .revoked_at_revision = 7});
  const NodeSpec spec = Plan().members.nodes.at("n").spec;
  EXPECT_TRUE(spec.key.empty() && spec.revoked_at && !spec.removed);
  EXPECT_EQ(spec.revoked_at_revision, 7);
  EXPECT_EQ(Plan({.undo_revocations = true}).members.nodes.at("n").spec.key, "old");
}

TEST_F(RestorePlanTest, TheRevocationOfANodeThatTheBackupLacksIsRemembered) {
  target.nodes["n"] = {"n", 7, {.revoked_at = kNow, .revoked_at_revision = 7}};
  const FleetMembers members = Plan().members;
  EXPECT_TRUE(members.nodes.at("n").spec.removed);
  EXPECT_EQ(members.nodes.at("n").spec.revoked_at_revision, 7);
  EXPECT_EQ(members.revision, 9);
}

TEST_F(RestorePlanTest, ANodeThatJoinedAgainKeepsItsNewKeyAndStatus) {
  SetNode({.key = "old"}, {.key = "new", .revoked_at_revision = 7});
  const RestorePlan plan = Plan();
  EXPECT_EQ(plan.effects, (Effects{{kNodeKeepsNewKey, {"n"}}}));
  EXPECT_EQ(plan.members.nodes.at("n").spec.key, "new");
  EXPECT_EQ(plan.members.nodes.at("n").status->session, 2);
}

TEST_F(RestorePlanTest, DrainsAndDeclarationsGoBackToTheBackups) {
  SetNode({.key = "k", .drain_reason = "fan"}, {.key = "k", .declared = NodeDeclaration{"n", 8}});
  const RestorePlan plan = Plan();
  EXPECT_EQ(plan.effects, (Effects{{kNodeDrainedAgain, {"n"}}, {kDeclarationUndone, {"n"}}}));
  EXPECT_EQ(plan.members.nodes.at("n").spec.drain_reason, "fan");
}

TEST_F(RestorePlanTest, AnotherFleetsNodeOfTheSameNameGetsNoAccess) {
  SetNode({.key = "ours"}, {.key = "theirs"});
  target.authority = "theirs";
  EXPECT_EQ(Plan().target, TargetState::kOtherFleet);
  EXPECT_EQ(Plan().members.nodes.at("n").spec.key, "ours");

  backup.authority = target.authority = "";
  EXPECT_EQ(Plan().target, TargetState::kUpToDate);
  audit.shared = 0;
  EXPECT_EQ(Plan().target, TargetState::kOtherFleet);
}

}  // namespace
}  // namespace gpuward::server::backup
