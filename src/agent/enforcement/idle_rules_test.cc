#include "agent/enforcement/idle_rules.h"

#include <gtest/gtest.h>

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using config::Automation;

Owner SlurmJob() { return {OwnerKind::kSlurm, "42"}; }
Owner NotebookPod() { return {OwnerKind::kPod, "uid", "ml", "notebook", "main"}; }

Process IdleProcess(std::uint32_t pid, std::vector<Owner> owners = {}) {
  return {.pid = pid,
          .contexts = Process::Bit(ContextKind::kCompute),
          .name = "python",
          .uid = 1000,
          .user = "ada",
          .started_at = 1ns,
          .owners = std::move(owners),
          .idle_since = 0s};
}

class IdleRulesTest : public testing::Test {
 protected:
  IdleRulesTest() {
    policy_.enforce = Automation::kOn;
    policy_.warn_after = 10s;
    policy_.end_after = 30s;
    for (const char* uuid : {"GPU-a", "GPU-b"}) {
      Gpu& gpu = node_.gpus.emplace_back(Gpu{.identity = {uuid}});
      gpu.sample.readings[Metric::kUtilization] = 0.0;
      gpu.sample.readings[Metric::kMemoryUsed] = 0.0;
    }
  }

  /// Runs a round each second, delivers each warning, and returns the actions with their times.
  std::string RunFor(std::chrono::seconds time) {
    std::string actions;
    for (const auto end = node_.taken_at + time; node_.taken_at < end; node_.taken_at += 1s) {
      for (Gpu& gpu : node_.gpus) {
        if (reads_) gpu.sample.read_at = node_.taken_at;
      }
      for (const IdleAction& action : rules_.Advance(node_, FindHolders(node_, {}), policy_)) {
        const bool warns = action.kind == IdleAction::Kind::kWarn;
        actions += fmt::format("{} {} at {};", warns ? "warn" : "end", action.holder.name,
                               node_.taken_at / 1s);
        if (warns && delivers_) rules_.OnWarned(action, "first");
        last_ = action;
      }
    }
    return actions;
  }

  void GiveJobBothGpus() {
    for (Gpu& gpu : node_.gpus) gpu.claims = {{SlurmJob()}};
  }
  Reading& Utilization(int gpu) { return node_.gpus[gpu].sample.readings[Metric::kUtilization]; }
  std::vector<Process>& Processes(int gpu) { return node_.gpus[gpu].sample.processes; }
  bool Exempts(Process process, const HolderFacts& facts = {}) {
    Processes(0) = {std::move(process)};
    return IsExempt(policy_, FindHolders(node_, {}).front(), facts);
  }

  Node node_{.name = "n", .max_age = 5s};
  config::IdlePolicy policy_;
  IdleRules rules_;
  IdleAction last_{};
  bool reads_ = true;
  bool delivers_ = true;
};

TEST_F(IdleRulesTest, AJobThatNeverStartsAProcessIsWarnedAndThenEnded) {
  GiveJobBothGpus();
  EXPECT_EQ(RunFor(100s), "warn slurm job 42 at 10;end slurm job 42 at 30;");
}

TEST_F(IdleRulesTest, NothingHappensByDefaultAndNobodyIsEndedWithoutAnEndTime) {
  GiveJobBothGpus();
  policy_ = {};
  EXPECT_EQ(RunFor(2h), "");
  policy_.enforce = Automation::kOn;
  EXPECT_EQ(RunFor(3h), "warn slurm job 42 at 10800;");
}

TEST_F(IdleRulesTest, OneBusyGpuKeepsTheWholeJob) {
  GiveJobBothGpus();
  Processes(0) = {IdleProcess(1, {SlurmJob()})};
  Utilization(1) = 0.5;
  EXPECT_EQ(RunFor(100s), "");
}

TEST_F(IdleRulesTest, AMissingReadingStartsTheTimeAndTheWarningAgain) {
  GiveJobBothGpus();
  EXPECT_EQ(RunFor(29s), "warn slurm job 42 at 10;");
  Utilization(1) = Absent(Missing::kNotSupported);
  EXPECT_EQ(RunFor(71s), "");
  EXPECT_FALSE(rules_.IsStillDue(last_));
  Utilization(1) = 0.0;
  EXPECT_EQ(RunFor(31s), "warn slurm job 42 at 110;end slurm job 42 at 130;");
}

TEST_F(IdleRulesTest, APlainProcessMayBeWorkingOnAGpuThatDoesNotAnswer) {
  Processes(0) = {IdleProcess(1)};
  node_.gpus[1].sample = {};
  node_.gpus[1].health = Health::kUnresponsive;
  EXPECT_EQ(RunFor(100s), "");
  node_.gpus[1].health = Health::kLost;
  EXPECT_EQ(RunFor(11s), "warn process 1 of UID 1000 at 110;");
}

TEST_F(IdleRulesTest, TimeInWhichNothingWasReadDoesNotCount) {
  GiveJobBothGpus();
  EXPECT_EQ(RunFor(9s), "");
  node_.taken_at = 1000s;
  EXPECT_EQ(RunFor(9s), "");
  reads_ = false;
  EXPECT_EQ(RunFor(100s), "");
}

TEST_F(IdleRulesTest, ABusyProcessOfUnknownOwnerMayBeTheJobsButANeighboursIsNot) {
  node_.gpus[0].claims = {{SlurmJob()}};
  Utilization(0) = 0.5;
  Processes(0) = {IdleProcess(1, {SlurmJob()}), {.pid = 2}};
  EXPECT_EQ(RunFor(100s), "");
  Processes(0)[1].owners = {NotebookPod()};
  EXPECT_EQ(RunFor(11s), "warn slurm job 42 at 110;");
}

TEST_F(IdleRulesTest, TheProcessesOfAContainerOrARunCountTogether) {
  const Owner container{OwnerKind::kContainer, "abc"};
  Processes(0) = {IdleProcess(1, {container}), IdleProcess(2, {container}), IdleProcess(3)};
  node_.gpus[1].claims = {{{OwnerKind::kRun, "9"}}};
  Processes(1) = {IdleProcess(4), IdleProcess(5)};
  Processes(0)[1].idle_since = Processes(1)[1].idle_since = std::nullopt;
  EXPECT_EQ(RunFor(11s), "warn process 3 of UID 1000 at 10;");
}

TEST_F(IdleRulesTest, ALateWarningLeavesTheOwnerTheWholeTime) {
  GiveJobBothGpus();
  delivers_ = false;
  EXPECT_EQ(RunFor(100s), "warn slurm job 42 at 10;");
  delivers_ = true;
  rules_.RetryLater(last_, 1s);
  EXPECT_EQ(RunFor(100s), "warn slurm job 42 at 100;end slurm job 42 at 120;");
}

TEST_F(IdleRulesTest, ADryRunsWarningDoesNotCountOnceTheRulesAreOn) {
  GiveJobBothGpus();
  policy_.enforce = Automation::kDryRun;
  EXPECT_EQ(RunFor(29s), "warn slurm job 42 at 10;");
  policy_.enforce = Automation::kOn;
  EXPECT_EQ(RunFor(100s), "warn slurm job 42 at 39;end slurm job 42 at 59;");
}

TEST_F(IdleRulesTest, ANewPodDoesNotInheritTheWarningOfItsName) {
  node_.gpus[0].claims = {{NotebookPod()}};
  RunFor(31s);
  EXPECT_TRUE(rules_.ConfirmWarned(last_, "first"));
  EXPECT_FALSE(rules_.ConfirmWarned(last_, "second"));
  EXPECT_EQ(RunFor(11s), "warn pod ml/notebook at 41;");
}

TEST_F(IdleRulesTest, UsersAreExemptByNameOrUidAndSoIsOneWhoseNameIsUnknown) {
  Process unnamed = IdleProcess(1);
  unnamed.user = "1000";
  for (const char* user : {"ada", "1000"}) {
    policy_.exempt_users = {user};
    EXPECT_TRUE(Exempts(IdleProcess(1)));
  }
  policy_.exempt_users = {"grace"};
  EXPECT_FALSE(Exempts(IdleProcess(1)));
  EXPECT_TRUE(Exempts(unnamed));
  policy_.exempt_users = {"1001"};
  EXPECT_FALSE(Exempts(unnamed));
}

TEST_F(IdleRulesTest, AccountsNamespacesAndAnnotationsExempt) {
  policy_.exempt_accounts = {"physics"};
  EXPECT_TRUE(Exempts(IdleProcess(1, {SlurmJob()}), {.account = "physics"}));
  EXPECT_FALSE(Exempts(IdleProcess(1, {SlurmJob()}), {.account = "law"}));
  policy_.exempt_annotations = {"keep", "tier=gold"};
  const Process in_pod = IdleProcess(1, {NotebookPod()});
  EXPECT_TRUE(Exempts(in_pod, {.annotations = {{"keep", "x"}}}));
  EXPECT_TRUE(Exempts(in_pod, {.annotations = {{"tier", "gold"}}}));
  EXPECT_FALSE(Exempts(in_pod, {.annotations = {{"tier", "tin"}}}));
  EXPECT_TRUE(Exempts(in_pod, {.is_system = true}));
  policy_.exempt_namespaces = {"ml"};
  EXPECT_TRUE(Exempts(in_pod));
}

TEST_F(IdleRulesTest, ServicesAndDesktopProgramsAreLeftAlone) {
  Process process = IdleProcess(1);
  process.contexts = Process::Bit(ContextKind::kGraphics);
  EXPECT_TRUE(Exempts(process));
  process = IdleProcess(1);
  process.uid = 0;
  EXPECT_TRUE(Exempts(process));
  process.owners = {{OwnerKind::kContainer, "abc"}};
  EXPECT_FALSE(Exempts(process));
  EXPECT_TRUE(Exempts({.pid = 1}));
}

}  // namespace
}  // namespace gpuward::agent
