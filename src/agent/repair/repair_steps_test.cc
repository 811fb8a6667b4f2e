#include "agent/repair/repair_steps.h"

#include <gmock/gmock.h>

#include "agent/repair/repair_starts.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using enum RepairStep;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class RepairStepsTest : public testing::Test {
 protected:
  RepairStepsTest() {
    policy.automatic = config::Automation::kOn;
    for (int index = 0; index < 3; ++index) {
      const std::string number = std::to_string(index);
      Gpu& gpu = node.gpus.emplace_back(Gpu{.index = index, .identity = {"GPU-" + number}});
      gpu.identity.pci_address = "0000:0" + number + ":00.0";
      gpu.sample.readings[Metric::kRunningProcesses] = 0;
    }
  }

  RepairContext Context() {
    return {.node = node,
            .policy = policy,
            .boot_id = "boot",
            .permit = permit,
            .awaits_links = [this](const Gpu&) { return awaits_links; },
            .last_seen_process = [this](const Gpu&) { return last_seen_process; },
            .new_id = [this] { return "id" + std::to_string(++ids); }};
  }

  /// Runs enough rounds for every repair to reach whatever it has to wait for.
  void Settle(std::chrono::seconds later = 1s) {
    node.time += later;
    for (int round = 0; round < 5; ++round) {
      AdvanceRepairs(states, Context());
      StartAutomaticRepairs(states, Context());
    }
  }

  void Break(int index, std::string code = "xid_48") {
    node.gpus[index].reasons = {{std::move(code), "broken", "", node.time, Health::kFailed}};
  }

  void Claim(int index) { node.gpus[index].claims = {{{.kind = OwnerKind::kSlurm, .id = "7"}}}; }

  /// Answers the reset that the first repair has asked for.
  void FinishReset() {
    Receipt receipt{.command = CommandOf(states[0], Context())};
    for (Gpu& gpu : node.gpus) {
      if (!receipt.command.gpus.contains(gpu.identity.uuid)) continue;
      gpu.reasons.clear();
      receipt.changes.push_back(
          {.uuid = gpu.identity.uuid, .action = Action::kReset, .outcome = Outcome::kDone});
    }
    receipt.DeriveOutcome();
    OnRepairReceipt(states, receipt, Context());
  }

  void FinishTest(Verdict verdict) {
    DiagReport report{.id = states[0].command_id};
    DeviceDiagnosis& device = report.devices.emplace_back();
    device.gpu_uuid = First().uuid;
    device.tests = {{DiagTest::kHealth, Verdict::kPass}, {DiagTest::kMemory, verdict}};
    OnTestEnded(states, report, Context());
  }

  void RunUntilTheTest() {
    Break(0);
    Settle();
    ASSERT_EQ(First().step, kResetting);
    FinishReset();
    Settle();
  }

  const Repair& First() const { return states.at(0).repair; }

  Node node;
  config::RepairPolicy policy;
  std::optional<RepairPermit> permit;
  bool awaits_links = false;
  std::optional<std::uint32_t> last_seen_process;
  int ids = 0;
  RepairStates states;
};

TEST_F(RepairStepsTest, ThePermitIsNeededAtTheStartAndAgainBeforeTheRemedy) {
  permit = RepairPermit{.refusal = "too many"};
  Break(0);
  Claim(0);
  Settle();
  EXPECT_EQ(First().message, "too many");
  EXPECT_FALSE(FindingOf(states[0]));

  permit = RepairPermit{.repair_ids = {First().id}};
  Settle();
  EXPECT_THAT(First().message, HasSubstr("slurm job 7 holds it"));

  permit = RepairPermit{.refusal = "no server"};
  node.gpus[0].claims.clear();
  Settle();
  EXPECT_EQ(First().step, kAwaitingJobs);
  EXPECT_EQ(First().message, "no server");
}

TEST_F(RepairStepsTest, NothingIsResetUntilTheSchedulerHasDrainedTheNode) {
  node.drain = {.scheduler = Scheduler::kSlurm, .problem = "slurmctld is down"};
  Break(0);
  Settle();
  EXPECT_EQ(First().step, kDraining);
  EXPECT_EQ(First().message, "slurmctld is down");

  node.drain = {.scheduler = Scheduler::kSlurm, .state = SchedulerState::kDrainedByGpuward};
  Settle();
  EXPECT_EQ(First().step, kResetting);
}

TEST_F(RepairStepsTest, ANodeIsNotRebootedUnderAnAdministratorsDrain) {
  policy.reboot_command = {"/reboot"};
  node.drain = {.scheduler = Scheduler::kSlurm, .state = SchedulerState::kDrainedByOthers};
  Break(0, "xid_79");
  Settle();
  EXPECT_THAT(First().message, HasSubstr("somebody has drained the node"));
  EXPECT_EQ(First().step, kCancelled);
}

TEST_F(RepairStepsTest, TheProcessOfAGpuThatStopsAnsweringIsAwaitedUntilTheDeadline) {
  policy.deadline = 1h;
  last_seen_process = 42;
  node.gpus[0].sample = {};
  Break(0);
  Settle();
  EXPECT_THAT(First().message, HasSubstr("process 42 was using GPU 0"));
  Settle(1h);
  EXPECT_EQ(First().step, kResetting);
}

TEST_F(RepairStepsTest, ARebootWaitsUntilTheDeadlineForASchedulerThatDoesNotShowAnEmptyNode) {
  policy.reboot_command = {"/reboot"};
  policy.deadline = 1h;
  node.drain = {.scheduler = Scheduler::kTorque};
  Break(0, "xid_79");
  Settle();
  EXPECT_EQ(
      First().message,
      "TORQUE has not shown that the node is empty; if this lasts, check that pbs_mom is running");
  Settle(1h);
  EXPECT_EQ(First().step, kRebooting);
}

TEST_F(RepairStepsTest, ARebootWaitsForEveryJobAndMustHappenInTime) {
  policy.reboot_command = {"/reboot"};
  node.drain = {.scheduler = Scheduler::kSlurm, .state = SchedulerState::kDrainedByGpuward};
  node.drain.has_jobs = true;
  Break(0, "xid_79");
  Settle();
  EXPECT_THAT(First().message, HasSubstr("still runs a job"));

  node.drain.has_jobs = false;
  Settle();
  EXPECT_EQ(First().step, kRebooting);
  Settle(31min);
  EXPECT_EQ(First().step, kFailed);
  EXPECT_EQ(FindingOf(states[0]).value_or(HealthReason()).code, kNotRepairedCode);
}

TEST_F(RepairStepsTest, OnlyADeadlineEndsJobsAndOnlyThoseInTheWay) {
  Break(0);
  Claim(0);
  Claim(1);
  Settle();
  Settle(100h);
  EXPECT_THAT(OverdueGpus(states[0], Context()), IsEmpty());
  policy.deadline = 101h;
  EXPECT_THAT(OverdueGpus(states[0], Context()), IsEmpty());
  Settle(1h);
  EXPECT_THAT(OverdueGpus(states[0], Context()), ElementsAre("GPU-0"));
  permit = RepairPermit{};
  EXPECT_THAT(OverdueGpus(states[0], Context()), IsEmpty());
}

TEST_F(RepairStepsTest, LinkedAmdCardsAreAwaitedAndResetTogether) {
  for (Gpu& gpu : node.gpus) gpu.vendor = Vendor::kAmd;
  node.gpus[1].sample.topology.links = {{.remote_pci_address = node.gpus[0].identity.pci_address}};
  Break(0, "ras_uncorrected");
  Claim(1);
  Claim(2);
  Settle();
  EXPECT_THAT(First().message, HasSubstr("GPU 1 is not free"));

  node.gpus[1].claims.clear();
  Break(1, "ras_uncorrected");
  Settle();
  EXPECT_EQ(CommandOf(states[0], Context()).gpus, "GPU-0,GPU-1");
  FinishReset();
  EXPECT_EQ(states.at(1).repair.step, kTesting);
}

TEST_F(RepairStepsTest, TheTestWaitsForTheLinks) {
  awaits_links = true;
  RunUntilTheTest();
  EXPECT_THAT(states[0].command_id, IsEmpty());
  awaits_links = false;
  Settle();
  EXPECT_TRUE(CommandOf(states[0], Context()).Has(Action::kDiag));
}

TEST_F(RepairStepsTest, ATestThatCannotRunReturnsNoGpu) {
  RunUntilTheTest();
  for (int attempt = 0; attempt < 5; ++attempt) {
    EXPECT_EQ(First().step, kTesting);
    FinishTest(Verdict::kNotTested);
    Settle(10s);
  }
  EXPECT_EQ(First().step, kFailed);
  EXPECT_TRUE(FindingOf(states[0]));
}

TEST_F(RepairStepsTest, AFaultThatKeepsComingBackGetsThreeRepairs) {
  for (int repair = 0; repair < 3; ++repair) {
    RunUntilTheTest();
    FinishTest(Verdict::kPass);
    EXPECT_EQ(First().step, kRepaired);
    EXPECT_FALSE(FindingOf(states[0]));
  }
  Break(0);
  Settle();
  EXPECT_EQ(First().message, "the GPU has failed again after 3 automatic repairs");
}

}  // namespace
}  // namespace gpuward::agent
