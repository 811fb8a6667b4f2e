#include "notify/incidents.h"

#include <gtest/gtest.h>

namespace gpuward::notify {
namespace {

using namespace std::chrono_literals;
using enum NotificationKind;
using Lines = std::vector<std::string>;

class Incidents : public testing::Test {
 protected:
  Incidents() {
    for (const int index : {0, 1})
      summary.gpus.push_back({.index = index, .identity = {fmt::format("GPU-{}", index)}});
  }

  void Set(int index, Health health, std::string_view code = "") {
    summary.gpus[index].health = health;
    summary.gpus[index].code = code;
  }

  /// Returns each new incident as "state kind subject".
  Lines Derive() {
    node.earlier = std::exchange(node.summary, std::make_shared<NodeSummary>(summary));
    news = DeriveIncidents(node, notified, now += 1s);
    Lines lines;
    for (const Incident& each : news)
      lines.push_back(
          fmt::format("{} {} {}", EnumName(each.state), EnumName(each.kind), each.subject));
    return lines;
  }

  NodeSummary summary;
  NodeObservation node{"gpu01", nullptr};
  NotifiedState notified;
  std::vector<Incident> news;
  WallTime now{1000h};
};

TEST_F(Incidents, AFaultIsToldOnceAndSoIsItsEnd) {
  EXPECT_EQ(Derive(), Lines());
  Set(1, Health::kFailed, "xid_48");
  EXPECT_EQ(Derive(), Lines{"raised gpu_failed GPU-1"});
  const WallTime raised_at = now;
  Set(1, Health::kUnresponsive, "no_answer");
  EXPECT_EQ(Derive(), Lines());
  Set(1, Health::kOk);
  EXPECT_EQ(Derive(), Lines{"recovered gpu_failed GPU-1"});
  EXPECT_EQ(news[0].code, "xid_48");
  EXPECT_EQ(news[0].since, raised_at);
  EXPECT_EQ(notified, NotifiedState());
}

TEST_F(Incidents, OnlyAGpuThatCanWorkAgainHasRecovered) {
  Set(0, Health::kWarning);
  Derive();
  Set(0, Health::kLost);
  EXPECT_EQ(Derive(), (Lines{"closed warning GPU-0", "raised gpu_lost GPU-0"}));
  Set(0, Health::kFailed);
  EXPECT_EQ(Derive(), (Lines{"closed gpu_lost GPU-0", "raised gpu_failed GPU-0"}));
  Set(0, Health::kWarning);
  EXPECT_EQ(Derive(), (Lines{"recovered gpu_failed GPU-0", "raised warning GPU-0"}));
  summary.gpus.erase(summary.gpus.begin());
  EXPECT_EQ(Derive(), Lines{"closed warning GPU-0"});
}

TEST_F(Incidents, ALostGpuNamesTheJobsOfTheReportBefore) {
  summary.gpus[0].holders = {{OwnerKind::kSlurm, "42", "physics", "", "ada"}, {OwnerKind::kDiag}};
  Derive();
  summary.gpus[0].holders.clear();
  summary.gpus[0].index.reset();
  Set(0, Health::kLost);
  Derive();
  EXPECT_EQ(news.at(0).jobs, (std::vector<AffectedJob>{{"slurm", "42", "", "ada", "physics"}}));
  EXPECT_EQ(news.at(0).gpu, 0);
}

TEST_F(Incidents, ARepairIsNoFaultAndNoRecoveryAndItsOutcomeIsToldOnce) {
  Set(0, Health::kFailed, "xid_48");
  Derive();
  summary.repairs = {{.id = "a", .uuid = "GPU-0", .step = RepairStep::kResetting},
                     {.id = "a", .uuid = "GPU-1", .step = RepairStep::kResetting}};
  Set(0, Health::kLost, "vanished");
  Set(1, Health::kFailed, kInRepairCode);
  EXPECT_EQ(Derive(), Lines());
  Set(0, Health::kOk);
  summary.repairs[0].step = RepairStep::kRepaired;
  EXPECT_EQ(Derive(), (Lines{"recovered gpu_failed GPU-0", "raised repair a GPU-0"}));
  Set(1, Health::kFailed, kNotRepairedCode);
  summary.repairs[1].step = RepairStep::kFailed;
  EXPECT_EQ(Derive(), (Lines{"raised gpu_failed GPU-1", "raised repair a GPU-1"}));
  EXPECT_EQ(Derive(), Lines());
}

TEST_F(Incidents, AFaultIsToldEvenIfItsRepairHasAlreadyBegun) {
  summary.repairs = {
      {.uuid = "GPU-0", .automatic = true, .cause = "Xid 48", .step = RepairStep::kDraining}};
  summary.drain.state = SchedulerState::kDrainedByGpuward;
  Set(0, Health::kFailed, kInRepairCode);
  EXPECT_EQ(Derive(), Lines{"raised gpu_failed GPU-0"});
  EXPECT_EQ(news.at(0).message, "Xid 48");
}

TEST_F(Incidents, DetachingAFailedGpuIsNoRecovery) {
  Set(0, Health::kFailed);
  Derive();
  Set(0, Health::kWarning, "detached");
  EXPECT_EQ(Derive(), Lines());
}

TEST_F(Incidents, ADrainedNodeIsSilentUntilItIsResumed) {
  Set(0, Health::kFailed);
  Set(1, Health::kFailed);
  Derive();
  node.drained_by_operator = true;
  EXPECT_EQ(Derive(), (Lines{"closed gpu_failed GPU-0", "closed gpu_failed GPU-1"}));
  node.presence = Presence::kDown;
  EXPECT_EQ(Derive(), Lines());
  node.presence = Presence::kUp;
  node.drained_by_operator = false;
  summary.drain.state = SchedulerState::kDrainedByOthers;
  Set(0, Health::kOk);
  EXPECT_EQ(Derive(), Lines());
  summary.drain.state = SchedulerState::kInService;
  EXPECT_EQ(Derive(), (Lines{"recovered gpu_failed GPU-0", "raised gpu_failed GPU-1"}));
}

TEST_F(Incidents, AnAdministratorsDrainStaysSilentWhileSlurmIsAskedAgainButSlurmsOwnDoesNot) {
  summary.drain = {.scheduler = Scheduler::kSlurm,
                   .state = SchedulerState::kDrainedByOthers,
                   .scheduler_reason = "new fans"};
  Set(0, Health::kLost);
  EXPECT_EQ(Derive(), Lines());
  summary.drain = {.scheduler = Scheduler::kSlurm};
  EXPECT_EQ(Derive(), Lines());
  summary.drain.state = SchedulerState::kDrainedByOthers;
  summary.drain.scheduler_reason = "Kill task failed (JobId=7 StepId=0)";
  EXPECT_EQ(Derive(), Lines{"raised gpu_lost GPU-0"});
}

TEST_F(Incidents, ANodeThatIsDownKeepsItsOtherFaults) {
  summary.findings = {{"port_down", "", "", {}, Health::kFailed}};
  node.declared_gpus = 3;
  EXPECT_EQ(Derive(),
            (Lines{"raised node_failed finding port_down", "raised gpu_lost declared GPUs"}));
  node.presence = Presence::kUnknown;
  EXPECT_EQ(Derive(), Lines());
  node.presence = Presence::kDown;
  EXPECT_EQ(Derive(), Lines{"raised node_down connection"});
  EXPECT_EQ(Derive(), Lines());
  node.presence = Presence::kUp;
  EXPECT_EQ(Derive(), Lines{"recovered node_down connection"});
  node.presence = Presence::kGone;
  EXPECT_EQ(Derive(),
            (Lines{"closed node_failed finding port_down", "closed gpu_lost declared GPUs"}));
  EXPECT_EQ(notified, NotifiedState());
}

TEST(Subscribes, ATargetGetsTheEndsOfItsOwnKindsOnly) {
  NotificationTarget target{.on = {kGpuLost, kRecovery}};
  EXPECT_TRUE(Subscribes(target, {kGpuLost, IncidentState::kRecovered}));
  EXPECT_FALSE(Subscribes(target, {kWarning, IncidentState::kRecovered}));
  EXPECT_FALSE(Subscribes(target, {kGpuLost, IncidentState::kClosed}));
  target.on = {kGpuLost};
  EXPECT_FALSE(Subscribes(target, {kGpuLost, IncidentState::kRecovered}));
  target.format = NotificationFormat::kAlertmanager;
  EXPECT_TRUE(Subscribes(target, {kGpuLost, IncidentState::kClosed}));
}

TEST(Subscribes, ANewTargetIsNotToldOfOldRepairs) {
  const NotificationTarget target{.on = {kRepair}, .created = WallTime(100h)};
  EXPECT_FALSE(Subscribes(target, {.kind = kRepair, .since = WallTime(90h)}));
  EXPECT_TRUE(Subscribes(target, {.kind = kRepair, .since = WallTime(100h)}));
}

}  // namespace
}  // namespace gpuward::notify
