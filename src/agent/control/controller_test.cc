#include "agent/control/controller.h"

#include <unistd.h>

#include <filesystem>
#include <map>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/system/file.h"
#include "model/event.h"
#include "stated.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using enum Action;

/// Runs all work on the test's own thread, on a clock that only the test moves.
struct FakeScheduler final : ControlScheduler {
  explicit FakeScheduler(nanoseconds& clock) : now(clock) {}

  std::function<nanoseconds()> Clock() const override {
    return [this] { return now; };
  }
  void SetTimer(Timer timer, nanoseconds delay, net::Task task) override {
    timers[timer] = {now + delay, std::move(task)};
  }
  void Post(Thread thread, net::Task work, net::Task done) override {
    queues[thread].emplace_back(std::move(work), std::move(done));
  }
  std::size_t Unfinished(Thread thread) const override {
    return queues.contains(thread) ? queues.at(thread).size() : 0;
  }

  /// Runs one task that is ready or is due by `end`. Returns false if there is none.
  bool RunOne(nanoseconds end) {
    for (auto& [thread, queue] : queues) {
      if (queue.empty() || thread == stalled) continue;
      const auto [work, done] = queue.front();
      queue.pop_front();
      work();
      done();
      return true;
    }
    const auto next = std::ranges::min_element(timers, {}, [](auto& t) { return t.second.first; });
    if (next == timers.end() || next->second.first > end) return false;
    now = std::max(now, next->second.first);
    timers.extract(next).mapped().second();
    return true;
  }

  nanoseconds& now;
  std::optional<Thread> stalled;
  std::map<Thread, std::deque<std::pair<net::Task, net::Task>>> queues;
  std::map<Timer, std::pair<nanoseconds, net::Task>> timers;
};

/// Stands in for the control probes and the driver behind them.
struct FakeProbes final : ControlProbes {
  explicit FakeProbes(nanoseconds& clock) : now(clock) {}

  Result<wire::ControlReply> Exchange(Vendor, const wire::ControlRequest& request,
                                      nanoseconds timeout) override {
    const auto& [gpu, instruction, apply] = request;
    std::string& value = values[{gpu.uuid, instruction.action}];
    running = true;
    if (apply) {
      writes.push_back(gpu.uuid + " " + FormatInstructions({instruction}));
      on_write();
    }
    if (hangs(request)) {
      now += timeout + 1ms;
      return Fail(ErrorCode::kTimedOut, "the driver did not answer in time");
    }
    if (apply && gpu.uuid != ignores_writes) value = instruction.value;
    return wire::ControlReply{.setting = {.value = value}};
  }
  void Stop() override { running = false; }
  bool HaveExited() override { return !running && !stuck; }

  nanoseconds& now;
  std::map<std::pair<std::string, Action>, std::string> values;
  std::vector<std::string> writes;
  net::Task on_write = [] {};
  std::function<bool(const wire::ControlRequest&)> hangs = [](const auto&) { return false; };
  std::string ignores_writes;
  bool running = false;
  bool stuck = false;
};

Command PowerLimit(std::string id, std::string gpus, std::string watts = "300W") {
  return {.id = std::move(id),
          .gpus = std::move(gpus),
          .instructions = {{kPowerLimit, std::move(watts)}}};
}

std::vector<Outcome> OutcomesOf(const Receipt& receipt) {
  std::vector<Outcome> outcomes;
  std::ranges::transform(receipt.changes, std::back_inserter(outcomes), &ChangeRecord::outcome);
  return outcomes;
}

/// The node has three idle NVIDIA GPUs. The journal and the detach file are real.
class ControllerTest : public testing::Test {
 protected:
  ControllerTest() {
    EXPECT_NE(mkdtemp(directory.data()), nullptr);
    for (int i = 0; i < 3; ++i) {
      Gpu& gpu = node.gpus.emplace_back();
      gpu.index = i;
      gpu.identity.uuid = fmt::format("GPU-{}", i);
      gpu.sample.readings[Metric::kRunningProcesses] = 0;
      probes->values[{gpu.identity.uuid, kPowerLimit}] = "400W";
    }
    Restart();
  }
  ~ControllerTest() override {
    controller.reset();
    std::filesystem::remove_all(directory);
  }

  /// Replaces the controller without letting it finish, as if the agent had been killed.
  void Restart(const std::string& boot_id = "first boot") {
    controller.reset();
    auto fake = std::make_unique<FakeScheduler>(now);
    scheduler = fake.get();
    const auto log = [this](const char* verb) {
      return [this, verb](const std::string& uuid, const std::string&) {
        health_calls.push_back(verb + uuid);
      };
    };
    controller.emplace(
        std::move(fake), probes, directory + "/audit.db", directory + "/detached", boot_id,
        ControllerHooks{
            .latest_node = [this]() -> const Node& { return node; },
            .running_jobs = [] { return std::span<const Job>(); },
            .await_round =
                [this](const net::Task& task) {
                  on_round();
                  task();
                },
            .await_stored = [](const net::Task& task) { task(); },
            .read_everything = [] {},
            .start_detached = [this](const auto& vendors, const auto&) { SetDetached(vendors); },
            .set_detached = [this](const auto& vendors) { SetDetached(vendors); },
            .probes_have_exited = [this] { return reading_probes_exit; },
            .driver_inventory = [] { return std::vector<wire::DriverInventory>(); },
            .clear_health = log("clear "),
            .forget_gpu = log("forget "),
            .clear_node_health = {},
            .accept_ports = {},
            .accept_links = [](const auto&...) { return false; },
            .clear_lasting_findings =
                [this](const std::string& uuid) { health_calls.push_back("new start " + uuid); },
            .plan_repairs = {},
            .start_or_cancel_repairs = {},
            .start_run = {},
            .cancel_run = {},
            .give_way = [](const auto&, const auto&, const auto& done) { done(false); },
            .on_receipt = [this](const Receipt& receipt) { announced.push_back(receipt); }});
  }

  void SetDetached(const std::set<Vendor>& vendors) {
    detached = vendors;
    for (Gpu& gpu : node.gpus) {
      if (drivers_reopen) gpu.reasons.clear();
      if (vendors.contains(gpu.vendor)) gpu.reasons = {{std::string(kDetachedCode), "", ""}};
    }
  }

  void Advance(nanoseconds duration) {
    const nanoseconds end = now + duration;
    while (scheduler->RunOne(end)) {
    }
    now = std::max(now, end);
  }

  ReceiptCallback Collect() {
    return [this](const Receipt& receipt) { answers.push_back(receipt); };
  }

  void Submit(const Command& command, nanoseconds timeout = 30s) {
    controller->Submit(command, now + timeout, Collect());
  }

  /// Submits the command, and moves the clock only until its receipt comes.
  Receipt Run(const Command& command) {
    answers.clear();
    Submit(command);
    const nanoseconds end = now + 1min;
    while (answers.empty() && scheduler->RunOne(end)) {
    }
    return answers.at(0);
  }

  ErrorCode FollowOperator(const std::string& label) {
    ErrorCode code = ErrorCode::kNoAction;
    controller->FollowGpuOperator(label, [&](const auto& error) { code = CodeOf(error); });
    Advance(100ms);
    return code;
  }

  std::vector<Receipt> AuditLog() const {
    return Journal(directory + "/audit.db").List({WallTime(), WallTime::max(), "", 1000}).value();
  }

  void BreakJournal() {
    ASSERT_TRUE(ReplaceFile(directory + "/audit.db", std::string(999, 'x'), 0600));
  }

  std::string directory = testing::TempDir() + "controller-XXXXXX";
  nanoseconds now = 1h;
  Node node{.name = "gpu01", .ready = true};
  std::shared_ptr<FakeProbes> probes = std::make_shared<FakeProbes>(now);
  std::set<Vendor> detached;
  bool reading_probes_exit = true;
  bool drivers_reopen = true;
  net::Task on_round = [] {};
  std::vector<std::string> health_calls;
  std::vector<Receipt> announced;  ///< What `on_receipt` was given.
  std::vector<Receipt> answers;    ///< What the senders were given.
  FakeScheduler* scheduler = nullptr;
  std::optional<Controller> controller;
};

TEST_F(ControllerTest, ACommandIsAppliedReadBackAndRecorded) {
  const Receipt receipt = Run(PowerLimit("a", "1"));
  EXPECT_EQ(receipt.outcome, Outcome::kDone);
  EXPECT_EQ(receipt.changes.at(0).before, "400W");
  EXPECT_EQ(receipt.changes.at(0).after, "300W");
  EXPECT_THAT(probes->writes, ElementsAre("GPU-1 power_limit=300W"));
  EXPECT_THAT(AuditLog(), ElementsAre(receipt));
  EXPECT_THAT(announced, ElementsAre(receipt));
  EXPECT_EQ(controller->ChangedAt(), now);
  EXPECT_FALSE(probes->running);
}

TEST_F(ControllerTest, AChangeThatTheDriverIgnoresFailsAndTheOthersGoAhead) {
  probes->ignores_writes = "GPU-1";
  const Receipt receipt = Run(PowerLimit("a", "all"));
  EXPECT_THAT(OutcomesOf(receipt), ElementsAre(Outcome::kDone, Outcome::kFailed, Outcome::kDone));
  EXPECT_EQ(receipt.outcome, Outcome::kPartial);
}

TEST_F(ControllerTest, ADryRunIsRecordedAndChangesNothing) {
  Command command = PowerLimit("a", "0");
  command.dry_run = true;
  EXPECT_EQ(Run(command).outcome, Outcome::kPlanned);
  EXPECT_THAT(probes->writes, IsEmpty());
  EXPECT_EQ(AuditLog().size(), 1);
}

TEST_F(ControllerTest, CommandsRunOneAtATimeInTheOrderOfArrival) {
  scheduler->stalled = ControlScheduler::Thread::kProbe;
  Submit(PowerLimit("a", "0", "300W"));
  Submit({.id = "b", .instructions = {{kHealthClear}}});
  Submit(PowerLimit("c", "0", "200W"));
  Advance(10s);
  EXPECT_THAT(answers, IsEmpty());
  EXPECT_TRUE(controller->IsWorking() && controller->IsWorkingOn("c"));

  scheduler->stalled.reset();
  Advance(0s);
  ASSERT_EQ(answers.size(), 3);
  EXPECT_EQ(answers[1].command.id, "b");
  EXPECT_EQ(answers[2].changes.at(0).before, "300W");
  EXPECT_FALSE(controller->IsWorking() || controller->IsWorkingOn("c"));
}

TEST_F(ControllerTest, ACommandThatFindsTheQueueFullIsRefusedAsBusy) {
  scheduler->stalled = ControlScheduler::Thread::kProbe;
  const std::size_t max = Limit("Waiting commands");
  Submit(PowerLimit("running", "0"));
  for (std::size_t i = 0; i <= max; ++i) Submit(PowerLimit(std::to_string(i), "9"));
  Advance(0s);
  ASSERT_EQ(answers.size(), 1);
  EXPECT_EQ(answers[0].command.id, std::to_string(max));
  EXPECT_EQ(
      answers[0].error.value(),
      (Error{ErrorCode::kBusy, fmt::format("{} commands are already waiting", max), "try again"}));

  scheduler->stalled.reset();
  Advance(0s);
  EXPECT_EQ(std::ranges::count(answers, ErrorCode::kUnknownGpu,
                               [](const Receipt& receipt) { return CodeOf(receipt.error); }),
            max);
}

TEST_F(ControllerTest, ACommandExpiresAsSoonAsItsTimeoutPassesInTheQueue) {
  scheduler->stalled = ControlScheduler::Thread::kProbe;
  Submit(PowerLimit("running", "0"), 1min);
  Submit(PowerLimit("late", "1"), 10s);
  Submit({.id = "late without a probe", .instructions = {{kHealthClear}}}, 10s);
  Submit(PowerLimit("in time", "2"), 12s);
  Advance(11s);
  EXPECT_EQ(answers.at(0).outcome, Outcome::kExpired);
  EXPECT_EQ(answers.at(1).outcome, Outcome::kExpired);
  scheduler->stalled.reset();
  Advance(0s);
  EXPECT_THAT(probes->writes, ElementsAre(HasSubstr("GPU-0"), HasSubstr("GPU-2")));
  EXPECT_THAT(health_calls, IsEmpty());
}

TEST_F(ControllerTest, AChangeThatHangsIsUnknownAndLaterOnesAreNotTried) {
  probes->hangs = [](const auto& request) { return request.apply && request.gpu.uuid == "GPU-1"; };
  const Receipt receipt = Run(PowerLimit("a", "all"));
  EXPECT_THAT(OutcomesOf(receipt),
              ElementsAre(Outcome::kDone, Outcome::kUnknown, Outcome::kFailed));
  EXPECT_EQ(CodeOf(receipt.error), ErrorCode::kTimedOut);
  EXPECT_EQ(probes->writes.size(), 2);
  EXPECT_EQ(AuditLog().at(0).outcome, Outcome::kUnknown);
  EXPECT_EQ(Run(PowerLimit("b", "2")).outcome, Outcome::kDone);
}

TEST_F(ControllerTest, ARepeatedIdGetsTheFirstReceiptEvenAfterARestart) {
  const Receipt first = Run(PowerLimit("a", "0"));
  probes->values[{"GPU-0", kPowerLimit}] = "400W";
  Restart();
  EXPECT_EQ(Run(PowerLimit("a", "0")), first);
  EXPECT_EQ(CodeOf(Run(PowerLimit("a", "1")).error), ErrorCode::kIdTaken);
  EXPECT_EQ(probes->writes.size(), 1);
  EXPECT_EQ(announced.size(), 1);
}

TEST_F(ControllerTest, ARepeatOfARunningCommandIsToldThatItIsBusy) {
  Submit(PowerLimit("a", "0"));
  Submit(PowerLimit("a", "0"));
  Advance(0s);
  EXPECT_EQ(answers.at(0).outcome, Outcome::kUnknown);
  EXPECT_EQ(CodeOf(answers.at(0).error), ErrorCode::kBusy);
  EXPECT_THAT(AuditLog(), ElementsAre(answers.at(1)));
}

TEST_F(ControllerTest, ACommandThatTheAgentDiedInStaysUnknownAndIsNotRunAgain) {
  probes->on_write = [&] { scheduler->stalled = ControlScheduler::Thread::kDisk; };
  Submit(PowerLimit("a", "0"));
  Advance(0s);
  probes->values[{"GPU-0", kPowerLimit}] = "400W";
  Restart();
  EXPECT_EQ(CodeOf(Run(PowerLimit("a", "0")).error), ErrorCode::kInterrupted);
  EXPECT_EQ(probes->writes.size(), 1);
}

TEST_F(ControllerTest, StartingIsRefusedBeforeAnUnknownGpuWhichIsRefusedBeforeABadValue) {
  node.ready = false;
  EXPECT_EQ(CodeOf(Run(PowerLimit("a", "9", "lots")).error), ErrorCode::kBusy);
  node.ready = true;
  EXPECT_EQ(CodeOf(Run(PowerLimit("b", "9", "lots")).error), ErrorCode::kUnknownGpu);
  EXPECT_EQ(CodeOf(Run(PowerLimit("c", "0", "lots")).error), ErrorCode::kOutOfRange);
  EXPECT_EQ(AuditLog().size(), 3);
}

TEST_F(ControllerTest, WithoutAJournalOnlyCommandsThatRestoreServiceGoAhead) {
  BreakJournal();
  EXPECT_EQ(CodeOf(Run(PowerLimit("a", "0")).error), ErrorCode::kNotRecorded);
  EXPECT_EQ(CodeOf(Run({.id = "b", .instructions = {{kDetach}}}).error), ErrorCode::kNotRecorded);
  EXPECT_THAT(probes->writes, IsEmpty());
  EXPECT_EQ(Run({.id = "c", .instructions = {{kHealthClear}}}).outcome, Outcome::kDone);
  EXPECT_EQ(FollowOperator("upgrade"), ErrorCode::kNone);
  EXPECT_EQ(Run({.id = "d", .instructions = {{kAttach}}}).outcome, Outcome::kUnchanged);
}

TEST_F(ControllerTest, WithoutAJournalAnExpiredCommandMayHaveRun) {
  BreakJournal();
  controller->Reject(PowerLimit("a", "0"), {ErrorCode::kExpired}, Collect());
  Advance(0s);
  EXPECT_TRUE(answers.at(0).IsProvisional());
}

TEST_F(ControllerTest, RefusalsOfCallersWithoutPermissionAreRecordedAtALimitedRate) {
  const auto submit = [&](std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      controller->SubmitFor({.uid = geteuid() + 4321}, "", PowerLimit("chosen", "0"), Collect());
      Advance(0s);
      EXPECT_EQ(CodeOf(answers.back().error), ErrorCode::kNotPermitted);
      EXPECT_NE(answers.back().command.id, "chosen");
    }
  };
  const std::size_t burst = Limit("Rate of audit entries of callers with no permission");
  submit(burst + 5);
  EXPECT_EQ(AuditLog().size(), burst);
  Advance(2s);
  submit(5);
  EXPECT_EQ(AuditLog().size(), burst + 2);
}

TEST_F(ControllerTest, AUserLookupThatHangsDoesNotDelayRoot) {
  scheduler->stalled = ControlScheduler::Thread::kUserLookup;
  controller->SubmitFor({.uid = 4321}, "", PowerLimit("a", "0"), Collect());
  controller->SubmitFor({.uid = 0}, "", PowerLimit("b", "0"), Collect());
  Advance(0s);
  ASSERT_EQ(answers.size(), 1);
  EXPECT_EQ(answers[0].command.who, "user:root");
  EXPECT_EQ(answers[0].outcome, Outcome::kDone);
}

TEST_F(ControllerTest, OnlyAGpuThatHasVanishedCanBeAcceptedAsGone) {
  node.gpus[2].index.reset();
  EXPECT_THAT(OutcomesOf(Run({.id = "a", .instructions = {{kHealthAccept}}})),
              ElementsAre(Outcome::kUnchanged, Outcome::kUnchanged, Outcome::kDone));
  EXPECT_THAT(health_calls, ElementsAre("forget GPU-2"));
}

TEST_F(ControllerTest, AGpuThatFailedToStartCanBeAcceptedEvenIfItsDriverCountsIt) {
  node.gpus[1].reasons = {{std::string(kNotInDriverCode), "", ""}};
  Run({.id = "a", .instructions = {{kHealthAccept}}});
  EXPECT_THAT(health_calls, ElementsAre("forget GPU-1"));
}

TEST_F(ControllerTest, AnOperatorsClearAlsoClearsARepeatOffender) {
  Run({.id = "a", .gpus = "1", .instructions = {{kHealthClear}}});
  EXPECT_THAT(health_calls, ElementsAre("clear GPU-1", "new start GPU-1"));
}

Command ResetGpu0() { return {.id = "reset", .gpus = "0", .instructions = {{kReset}}}; }
Command DetachAll() { return {.id = "detach", .instructions = {{kDetach}}}; }
Command AttachAll() { return {.id = "attach", .instructions = {{kAttach}}}; }

TEST_F(ControllerTest, AResetIsCheckedAgainstAFreshRound) {
  on_round = [&] { node.gpus[0].sample.readings[Metric::kRunningProcesses] = 1; };
  EXPECT_EQ(CodeOf(Run(ResetGpu0()).error), ErrorCode::kInUse);
}

TEST_F(ControllerTest, AResetWaitsForTheReadingProbesToExitAndThenRestartsThem) {
  reading_probes_exit = false;
  Submit(ResetGpu0());
  Advance(4s);
  EXPECT_THAT(detached, ElementsAre(Vendor::kNvidia));
  EXPECT_THAT(probes->writes, IsEmpty());
  reading_probes_exit = true;
  Advance(100ms);
  EXPECT_EQ(answers.at(0).outcome, Outcome::kDone);
  EXPECT_THAT(detached, IsEmpty());
  EXPECT_THAT(health_calls, ElementsAre("clear GPU-0"));
}

TEST_F(ControllerTest, AResetFailsIfTheGpuGivesNoReadingsAfterwards) {
  probes->on_write = [&] { node.gpus[0].sample = {}; };
  EXPECT_THAT(Run(ResetGpu0()).error.value().message, HasSubstr("gives no readings"));
}

TEST_F(ControllerTest, SettingsOfOtherGpusThatAResetLosesAreRestored) {
  probes->values[{"GPU-1", kPowerLimit}] = "250W";
  probes->on_write = [&] { probes->values[{"GPU-1", kPowerLimit}] = "400W"; };
  EXPECT_THAT(OutcomesOf(Run(ResetGpu0())), ElementsAre(Outcome::kDone, Outcome::kDone));
  EXPECT_THAT(probes->writes, ElementsAre("GPU-0 reset", "GPU-1 power_limit=250W"));
}

TEST_F(ControllerTest, AnotherGpuThatHangsDoesNotUseUpTheTimeOfAReset) {
  probes->hangs = [](const auto& request) { return request.gpu.uuid == "GPU-1"; };
  EXPECT_EQ(Run(ResetGpu0()).outcome, Outcome::kDone);
}

TEST_F(ControllerTest, ADetachWaitsForAControlProbeThatIsStuck) {
  probes->stuck = true;
  Submit(DetachAll());
  Advance(4s);
  EXPECT_THAT(answers, IsEmpty());
  probes->stuck = false;
  Advance(100ms);
  EXPECT_EQ(answers.at(0).outcome, Outcome::kDone);
}

TEST_F(ControllerTest, ADetachFailsAfterFiveSecondsIfAProbeNeverExits) {
  reading_probes_exit = false;
  Submit(DetachAll());
  Advance(5100ms);
  EXPECT_THAT(answers.at(0).error.value().message, HasSubstr("stuck in the driver"));
}

TEST_F(ControllerTest, ADetachOutlastsARestartButNotAReboot) {
  Run(DetachAll());
  Restart();
  Advance(1h);
  EXPECT_EQ(detached.size(), kAllValues<Vendor>.size());
  Restart("second boot");
  EXPECT_THAT(detached, IsEmpty());
}

TEST_F(ControllerTest, AnAttachWaitsForTheDriversOnlyUntilItsTimeout) {
  Run(DetachAll());
  drivers_reopen = false;
  const nanoseconds start = now;
  const Receipt receipt = Run(AttachAll());
  EXPECT_EQ(receipt.outcome, Outcome::kDone);
  EXPECT_EQ(receipt.changes.at(0).message, "the drivers are still being opened");
  EXPECT_EQ((now - start) / 1s, 30);
}

TEST_F(ControllerTest, TheOperatorsPauseClosesOnlyNvidiasDriverAndIsRecordedOnce) {
  EXPECT_EQ(FollowOperator("upgrade"), ErrorCode::kNone);
  EXPECT_EQ(FollowOperator("upgrade"), ErrorCode::kNone);
  EXPECT_THAT(detached, ElementsAre(Vendor::kNvidia));
  EXPECT_EQ(FollowOperator(""), ErrorCode::kNone);
  EXPECT_THAT(detached, IsEmpty());
  EXPECT_EQ(AuditLog().size(), 2);
}

TEST_F(ControllerTest, TheOperatorsPauseLapsesFiveMinutesAfterItsLastConfirmation) {
  FollowOperator("upgrade");
  Advance(4min);
  FollowOperator("upgrade");
  Advance(5min - 1s);
  EXPECT_THAT(detached, ElementsAre(Vendor::kNvidia));
  Advance(2s);
  EXPECT_THAT(detached, IsEmpty());
  EXPECT_EQ(announced.back().command.who, kGpuOperator);
}

TEST_F(ControllerTest, TheOperatorsPauseOutlastsARestartAndStillLapses) {
  FollowOperator("upgrade");
  Restart();
  Advance(5min - 1s);
  EXPECT_THAT(detached, ElementsAre(Vendor::kNvidia));
  Advance(2s);
  EXPECT_THAT(detached, IsEmpty());
}

TEST_F(ControllerTest, APauseThatCannotLapseYetLapsesLater) {
  FollowOperator("upgrade");
  node.ready = false;
  Advance(6min);
  EXPECT_EQ(detached.size(), 1);
  node.ready = true;
  Advance(5min);
  EXPECT_THAT(detached, IsEmpty());
}

TEST_F(ControllerTest, TheOperatorAndACommandDoNotLiftEachOthersDetach) {
  FollowOperator("upgrade");
  EXPECT_THAT(Run(AttachAll()).changes.at(0).message, HasSubstr("labelled upgrade"));
  EXPECT_THAT(detached, ElementsAre(Vendor::kNvidia));
  Run(DetachAll());
  Advance(1h);
  EXPECT_EQ(announced.back().command.who, kGpuOperator);
  EXPECT_EQ(detached.size(), kAllValues<Vendor>.size());
}

}  // namespace
}  // namespace gpuward::agent
