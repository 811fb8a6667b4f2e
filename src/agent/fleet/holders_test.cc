#include "agent/fleet/holders.h"

#include <gmock/gmock.h>

#include "model/holders.h"
#include "stated.h"

namespace gpuward::agent {
namespace {

using testing::ElementsAre;

const Owner& SlurmJob() {
  static const Owner owner{OwnerKind::kSlurm, "42"};
  return owner;
}

struct Holders : testing::Test {
  NodeSummary Summary(bool with_user_names = true) const {
    NodeSummary summary = SummarizeNode(node);
    AddHolders(summary, node, jobs, with_user_names);
    return summary;
  }
  std::vector<Process>& Processes() { return node.gpus[0].sample.processes; }

  Node node{.name = "n", .gpus = {Gpu()}};
  std::vector<Job> jobs{{.kind = JobKind::kSlurm,
                         .id = "42",
                         .uid = 1000,
                         .user = "ada",
                         .labels = {.account = "physics"}}};
};

TEST_F(Holders, AJobIsOneHolderWithItsAccountWhetherItClaimsOrRuns) {
  Processes() = {{.user = "root", .owners = {SlurmJob()}}, {.owners = {SlurmJob()}}};
  GpuHolder expected{OwnerKind::kSlurm, "42", "physics", "", "ada", false};
  EXPECT_THAT(Summary().gpus[0].holders, ElementsAre(expected));
  node.gpus[0].claims = {{SlurmJob(), "MIG-1"}, {SlurmJob(), "MIG-2"}};
  expected.claimed = true;
  EXPECT_THAT(Summary().gpus[0].holders, ElementsAre(expected));
}

TEST_F(Holders, WithoutCgroupsAProcessOfTheJobsUserBelongsToTheJob) {
  node.gpus[0].claims = {{SlurmJob()}};
  Processes() = {{.uid = 1000, .user = "ada"}};
  EXPECT_EQ(Summary().gpus[0].holders.size(), 1);
  jobs[0].has_cgroup = true;
  EXPECT_EQ(Summary().gpus[0].holders.size(), 2);
}

TEST_F(Holders, AManualJobIsNoHolderAndLendsNothingToAJobOfItsId) {
  jobs[0].kind = JobKind::kManual;
  Processes() = {{.user = "bob", .owners = {SlurmJob()}}};
  EXPECT_THAT(Summary().gpus[0].holders,
              ElementsAre(GpuHolder{OwnerKind::kSlurm, "42", "", "", "bob"}));
}

TEST_F(Holders, APodsContainersAndProcessesAreOneHolderWithoutAUser) {
  node.gpus[0].claims = {{{OwnerKind::kPod, "uid", "ml", "train-0", "main"}},
                         {{OwnerKind::kPod, "uid", "ml", "train-0", "sidecar"}}};
  Processes() = {{.user = "root", .owners = {{OwnerKind::kPod, "uid"}}}};
  EXPECT_THAT(Summary().gpus[0].holders,
              ElementsAre(GpuHolder{OwnerKind::kPod, "train-0", "", "ml", "", true}));
}

TEST_F(Holders, HidingNamesOnTheNodeOrOnTheServerGivesTheSameHolders) {
  node.gpus[0].claims = {{SlurmJob()}};
  Processes() = {{.user = "eve"}, {.user = "bob"}, {.user = "eve"}};
  NodeSummary summary = Summary();
  EXPECT_THAT(summary.gpus[0].holders,
              ElementsAre(testing::_, GpuHolder{.user = "bob"}, GpuHolder{.user = "eve"}));
  RemoveUserNames(summary);
  EXPECT_THAT(
      summary.gpus[0].holders,
      ElementsAre(GpuHolder{OwnerKind::kSlurm, "42", "physics", "", "", true}, GpuHolder()));
  EXPECT_EQ(Summary(false).gpus[0].holders, summary.gpus[0].holders);
}

TEST_F(Holders, AChangeOfHoldersAloneCausesNoEarlyReportAndNoWrite) {
  const NodeSummary before = Summary();
  Processes() = {{.user = "bob"}};
  EXPECT_TRUE(EqualIgnoringReadings(before, Summary()));
}

TEST_F(Holders, AReportStaysWithinItsLimitsAndKeepsTheClaims) {
  for (int user = 0; user < 100; ++user)
    Processes().push_back({.user = std::to_string(user) + std::string(1000, 'x')});
  node.gpus[0].claims = {{SlurmJob()}};
  const std::vector<GpuHolder> holders = Summary().gpus[0].holders;
  ASSERT_EQ(holders.size(), Limit("Holders of one GPU in a node's report"));
  EXPECT_TRUE(holders.front().claimed);
  EXPECT_EQ(holders.back().user.size(), Limit("A string in a node's report"));
  node.gpus.resize(64, Gpu(node.gpus[0]));
  EXPECT_EQ(Summary().gpus[63].holders.size(), Limit("Holders in a node's report") / 64);
}

}  // namespace
}  // namespace gpuward::agent
