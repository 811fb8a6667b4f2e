#include "agent/enforcement/share_rules.h"

#include <gtest/gtest.h>

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr double kMebibyte = 1 << 20;
Owner GreedyPod() { return {OwnerKind::kPod, "uid-1", "ml", "greedy", "main"}; }
Owner NeighbourPod() { return {OwnerKind::kPod, "uid-2", "ml", "neighbour", "main"}; }

/// Two pods have 100 MiB each. The neighbour uses all of its share, and the other has two
/// processes.
class ShareRulesTest : public testing::Test {
 protected:
  /// Runs a round each second, and returns the violations of the last round.
  std::vector<ShareViolation> RunFor(std::chrono::seconds time, std::optional<double> mebibytes) {
    const Process half{
        .memory_used_bytes = mebibytes.transform([](double all) { return all * kMebibyte / 2; }),
        .owners = {GreedyPod()}};
    Sample& sample = node_.gpus[0].sample;
    sample.processes = {
        half, half, {.memory_used_bytes = 100 * kMebibyte, .owners = {NeighbourPod()}}};
    std::vector<ShareViolation> violations;
    for (const auto end = node_.taken_at + time; node_.taken_at < end; node_.taken_at += 1s) {
      sample.read_at = node_.taken_at;
      violations = rules_.Advance(node_, claims_);
    }
    return violations;
  }

  Node node_{.name = "n", .max_age = 5s, .gpus = {{.index = 3, .identity = {"GPU-a"}}}};
  std::vector<wire::PodClaim> claims_{{"GPU-a", {GreedyPod()}, "", 100 * kMebibyte},
                                      {"GPU-a", {NeighbourPod()}, "", 100 * kMebibyte}};
  ShareRules rules_;
};

TEST_F(ShareRulesTest, OnlyThePodThatStaysOverItsShareForTenSecondsIsEvicted) {
  EXPECT_TRUE(RunFor(10s, 150).empty());
  const std::vector<ShareViolation> violations = RunFor(1s, 150);
  ASSERT_EQ(violations.size(), 1);
  EXPECT_EQ(violations[0].pod.owner, GreedyPod());
  EXPECT_EQ(violations[0].message,
            "container main uses 150 MiB of GPU 3, and has been over its share of 100 MiB for at "
            "least 10 s");
}

TEST_F(ShareRulesTest, ADipAMissingReadingOrAPauseStartsTheTimeAgain) {
  RunFor(10s, 150);
  RunFor(1s, 100);
  EXPECT_TRUE(RunFor(10s, 150).empty());
  RunFor(1s, std::nullopt);
  EXPECT_TRUE(RunFor(10s, 150).empty());
  node_.taken_at += 1min;
  EXPECT_TRUE(RunFor(10s, 150).empty());
}

TEST_F(ShareRulesTest, AShareThatIsNotEnforcedEvictsNobody) {
  claims_[0].eviction_limit_bytes.reset();
  EXPECT_TRUE(RunFor(1min, 150).empty());
}

TEST_F(ShareRulesTest, APodDoesNotAnswerForAnEarlierPodOfItsName) {
  claims_[0].claim.owner.id = "uid-3";
  EXPECT_TRUE(RunFor(1min, 150).empty());
}

}  // namespace
}  // namespace gpuward::agent
