#include "agent/control/settings_reconciler.h"

#include <filesystem>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "agent/control/detach_file.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;
using enum Action;

Instruction Limit300() { return {kPowerLimit, "300W"}; }
Instruction Exclusive() { return {kComputeMode, "exclusive_process"}; }

/// The node has one idle GPU at 400 W, which is read once a second. The fixture also plays the
/// controller, which carries out each command before the next round.
class ReconcilerTest : public testing::Test {
 protected:
  ReconcilerTest() {
    EXPECT_NE(mkdtemp(directory.data()), nullptr);
    gpu.index = 0;
    gpu.identity.uuid = "GPU-0";
    ResetGpu();
    gpu.sample.readings[Metric::kEnergy] = 1e6;
    Restart();
  }
  ~ReconcilerTest() override {
    reconciler.reset();
    std::filesystem::remove_all(directory);
  }

  void Restart(const std::string& boot_id = "first boot") {
    reconciler.reset();
    reconciler.emplace(
        directory + "/modes", directory + "/overrides", boot_id,
        [this](const Command& command, auto done) {
          sent.push_back(command.who + " " + FormatInstructions(command.instructions));
          sent_at.push_back(static_cast<int>((now - kStart) / 1s));
          open.emplace_back(command, std::move(done));
        },
        [this] { return now; });
    Configure(configured);
  }

  void Configure(const std::vector<Instruction>& instructions) {
    configured = instructions;
    reconciler->Configure({{.gpus = {{Selector()}}, .instructions = instructions}});
  }

  void ResetGpu() {
    gpu.sample.compute_mode = ComputeMode::kDefault;
    gpu.sample.readings[Metric::kPowerLimit] = 400;
    gpu.sample.readings[Metric::kRunningProcesses] = 0;
    gpu.sample.readings[Metric::kEnergy] = 0;
  }

  /// Carries out the command, unless `error` is set, and reports its receipt.
  Receipt Execute(const Command& command) {
    const Instruction& instruction = command.instructions.at(0);
    Receipt receipt{.command = command, .outcome = Outcome::kFailed, .error = error};
    if (!error) {
      ChangeRecord change{
          .uuid = instruction.action == kAttach ? "" : "GPU-0",
          .action = instruction.action,
          .wanted = instruction.value,
          .outcome = instruction.action == kEcc ? Outcome::kPending : Outcome::kDone};
      if (instruction.action == kPowerLimit)
        gpu.sample.readings[Metric::kPowerLimit] = std::stod(instruction.value);
      if (instruction.action == kComputeMode) {
        change.before = EnumName(*gpu.sample.compute_mode);
        gpu.sample.compute_mode = ParseEnum<ComputeMode>(instruction.value);
        if (change.before == change.wanted) change.outcome = Outcome::kUnchanged;
      }
      receipt.changes = {change};
      receipt.DeriveOutcome();
    }
    reconciler->OnReceipt(receipt);
    return receipt;
  }

  void UserSets(const Instruction& instruction) {
    Execute({.who = "user:ada", .instructions = {instruction}});
  }

  void JobStarts(const std::string& job, const Instruction& mode = Exclusive()) {
    gpu.claims = {{{OwnerKind::kSlurm, job}}};
    Execute({.who = "user:root", .instructions = {mode}, .job = job});
  }

  /// Plays some rounds, and returns the commands that the reconciler sent in them.
  std::vector<std::string> Rounds(int count) {
    sent.clear();
    for (int i = 0; i < count; ++i) {
      now += 1s;
      if (is_read) gpu.sample.read_at = now;
      Node node{.name = "gpu01", .ready = true, .taken_at = now, .gpus = {gpu}};
      reconciler->Annotate(node, config::DeviceFilter({}, {}));
      drift = node.gpus[0].reasons.empty() ? "" : node.gpus[0].reasons[0].message;
      reconciler->Act(node, controller_is_busy);
      if (controller_is_busy) continue;
      for (const auto& [command, done] : std::exchange(open, {})) done(Execute(command));
    }
    return sent;
  }

  /// The GPU gives no readings for some rounds.
  void GapInReadings(int rounds) {
    const Sample sample = gpu.sample;
    gpu.sample = {.read_at = sample.read_at};
    is_read = false;
    EXPECT_THAT(Rounds(rounds), IsEmpty());
    gpu.sample = sample;
    is_read = true;
  }

  static constexpr auto kStart = 1h;
  std::string directory = testing::TempDir() + "reconciler-XXXXXX";
  std::chrono::nanoseconds now = kStart;
  Gpu gpu;
  bool is_read = true;
  bool controller_is_busy = false;
  std::optional<Error> error;
  std::vector<Instruction> configured;
  std::vector<std::pair<Command, std::function<void(const Receipt&)>>> open;
  std::vector<std::string> sent;
  std::vector<int> sent_at;  ///< In seconds since the start.
  std::string drift;         ///< The warning of the last round.
  std::optional<SettingsReconciler> reconciler;
};

/// The config asks for 300 W, and that has been applied.
class AppliedSettingTest : public ReconcilerTest {
 protected:
  AppliedSettingTest() {
    Configure({Limit300()});
    EXPECT_THAT(Rounds(3), ElementsAre(kAppliesLimit));
  }
  static constexpr const char* kAppliesLimit = "config power_limit=300W";
};

TEST_F(ReconcilerTest, ASettingThatAlreadyHoldsNeedsNoCommand) {
  Configure({{kPowerLimit, "400W"}});
  EXPECT_THAT(Rounds(5), IsEmpty());
  EXPECT_EQ(drift, "");
}

TEST_F(ReconcilerTest, ALaterEntryOfTheConfigOverridesAnEarlierOne) {
  reconciler->Configure(
      {{{{Selector()}}, {Limit300()}}, {{{Selector()}}, {{kPowerLimit, "250W"}}}});
  EXPECT_THAT(Rounds(5), ElementsAre("config power_limit=250W"));
}

TEST_F(ReconcilerTest, AGpuHasOneCommandOpenAtATime) {
  Configure({Limit300(), Exclusive()});
  controller_is_busy = true;
  EXPECT_THAT(Rounds(5), ElementsAre("config power_limit=300W"));
  EXPECT_EQ(drift, "") << "a setting that is on its way is not drift";
  controller_is_busy = false;
  EXPECT_THAT(Rounds(5), ElementsAre("config compute_mode=exclusive_process"));
}

TEST_F(ReconcilerTest, NothingIsDecidedFromAReadingOlderThanTheLastChange) {
  Configure({Limit300(), Exclusive()});
  Rounds(1);
  is_read = false;
  EXPECT_THAT(Rounds(5), IsEmpty());
  is_read = true;
  EXPECT_EQ(Rounds(1).size(), 1);
}

TEST_F(ReconcilerTest, OnlyADisruptiveSettingWaitsUntilTheGpuIsFree) {
  Configure({Limit300(), Exclusive()});
  gpu.sample.readings[Metric::kRunningProcesses] = 1;
  EXPECT_THAT(Rounds(5), ElementsAre("config power_limit=300W"));
  EXPECT_EQ(drift,
            "compute_mode should be exclusive_process but is default: the change waits until the "
            "GPU is free");
  gpu.sample.readings[Metric::kRunningProcesses] = 0;
  EXPECT_THAT(Rounds(5), ElementsAre("config compute_mode=exclusive_process"));
  EXPECT_EQ(drift, "");
}

TEST_F(ReconcilerTest, APendingSettingIsSentOnceAndReported) {
  gpu.sample.readings[Metric::kEccEnabled] = 1;
  Configure({{kEcc, "off"}});
  EXPECT_EQ(Rounds(60).size(), 1);
  EXPECT_EQ(drift, "ecc should be off but is on: the change waits for a reset");
}

// A retry comes in the first round after its delay, which is one second later.
TEST_F(ReconcilerTest, AFailureIsTriedFiveTimesWithADelayThatDoubles) {
  error = Error{ErrorCode::kFailed, "the driver failed"};
  Configure({Limit300()});
  Rounds(300);
  EXPECT_THAT(sent_at, ElementsAre(1, 1 + 3, 4 + 5, 9 + 9, 18 + 17));
  EXPECT_EQ(drift, "power_limit should be 300W but is 400W: the driver failed");
}

TEST_F(ReconcilerTest, ARetryThatSucceedsEndsTheWarning) {
  error = Error{ErrorCode::kFailed, "the driver failed"};
  Configure({Limit300()});
  Rounds(2);
  EXPECT_NE(drift, "");
  error.reset();
  EXPECT_THAT(Rounds(60), ElementsAre("config power_limit=300W"));
  EXPECT_EQ(drift, "");
}

TEST_F(ReconcilerTest, AGpuInUseIsTriedEveryFiveSecondsWithoutLimit) {
  error = Error{ErrorCode::kInUse};
  Configure({Exclusive()});
  Rounds(40);
  EXPECT_THAT(sent_at, ElementsAre(1, 7, 13, 19, 25, 31, 37));
}

TEST_F(ReconcilerTest, OtherTemporaryRefusalsAreTriedEveryThirtySeconds) {
  error = Error{ErrorCode::kNotRecorded};
  Configure({Limit300()});
  Rounds(70);
  EXPECT_THAT(sent_at, ElementsAre(1, 32, 63));
}

TEST_F(ReconcilerTest, AValueThatIsOutOfRangeIsNotTriedAgain) {
  error = Error{ErrorCode::kOutOfRange};
  Configure({Limit300()});
  EXPECT_EQ(Rounds(100).size(), 1);
}

TEST_F(ReconcilerTest, SettingsAreAppliedAgainAfterAChangeOfMigMode) {
  error = Error{ErrorCode::kNotSupported};
  Configure({Exclusive()});
  Rounds(3);
  error.reset();
  UserSets({kMig, "off"});
  EXPECT_THAT(Rounds(5), ElementsAre("config compute_mode=exclusive_process"));
}

TEST_F(AppliedSettingTest, DriftIsReportedAndLeftAloneEvenByAReload) {
  gpu.sample.readings[Metric::kPowerLimit] = 350;
  Configure({Limit300()});
  EXPECT_THAT(Rounds(60), IsEmpty());
  EXPECT_EQ(drift, "power_limit should be 300W but is 350W");
}

TEST_F(AppliedSettingTest, ANewValueInTheConfigIsApplied) {
  Configure({{kPowerLimit, "250W"}});
  EXPECT_THAT(Rounds(5), ElementsAre("config power_limit=250W"));
}

TEST_F(AppliedSettingTest, ALowerEnergyCounterMeansAResetEvenIfTheOldValueIsStillShown) {
  gpu.sample.readings[Metric::kEnergy] = 5;
  EXPECT_THAT(Rounds(5), ElementsAre(kAppliesLimit));
}

TEST_F(AppliedSettingTest, AGapInTheReadingsMeansAResetOnlyIfTheCounterCouldHaveCaughtUp) {
  GapInReadings(400);  // At 2 kW, the counter takes 500 seconds to reach 1 MJ.
  EXPECT_THAT(Rounds(5), IsEmpty());
  GapInReadings(600);
  EXPECT_THAT(Rounds(5), ElementsAre(kAppliesLimit));
}

TEST_F(AppliedSettingTest, AResetCommandOrAnAttachEndsAnOverride) {
  for (const Action action : {kReset, kAttach}) {
    UserSets({kPowerLimit, "200W"});
    EXPECT_THAT(Rounds(5), IsEmpty());
    UserSets({action});
    EXPECT_THAT(Rounds(5), ElementsAre(kAppliesLimit)) << EnumName(action);
  }
}

TEST_F(AppliedSettingTest, TheEndOfTheOperatorsPauseAffectsOnlyNvidiasGpus) {
  const Command resume{.who = std::string(kGpuOperator), .instructions = {{kAttach}}};
  for (const Vendor vendor : {Vendor::kAmd, Vendor::kNvidia}) {
    gpu.vendor = vendor;
    UserSets({kPowerLimit, "200W"});
    Rounds(1);
    Execute(resume);
    EXPECT_EQ(Rounds(5).size(), vendor == Vendor::kNvidia ? 1 : 0);
  }
}

TEST_F(AppliedSettingTest, AnOverrideOutlastsARestartButNotAReboot) {
  UserSets({kPowerLimit, "200W"});
  Restart();
  EXPECT_THAT(Rounds(5), IsEmpty());
  EXPECT_EQ(drift, "power_limit should be 300W but is 200W");
  Restart("second boot");
  EXPECT_THAT(Rounds(5), ElementsAre(kAppliesLimit));
}

TEST_F(AppliedSettingTest, DriftThatNoCommandMadeIsUndoneAtARestart) {
  gpu.sample.readings[Metric::kPowerLimit] = 200;
  Restart();
  EXPECT_THAT(Rounds(5), ElementsAre(kAppliesLimit));
}

TEST_F(AppliedSettingTest, AnOverrideEndsIfTheConfigChangesWhileNoAgentRuns) {
  UserSets({kPowerLimit, "200W"});
  configured = {{kPowerLimit, "250W"}};
  Restart();
  EXPECT_THAT(Rounds(5), ElementsAre("config power_limit=250W"));
}

TEST_F(AppliedSettingTest, ALowerCounterAfterARestartEndsAnOverrideOnlyIfItProvesAReset) {
  UserSets({kPowerLimit, "200W"});
  gpu.sample.readings[Metric::kEnergy] = 5;
  gpu.vendor = Vendor::kAmd;
  Restart();
  EXPECT_THAT(Rounds(5), IsEmpty());
  gpu.vendor = Vendor::kNvidia;
  Restart();
  EXPECT_THAT(Rounds(5), ElementsAre(kAppliesLimit));
}

TEST_F(ReconcilerTest, AJobsModeIsRestoredOnceItsClaimAndItsProcessesAreGone) {
  JobStarts("42");
  EXPECT_THAT(Rounds(5), IsEmpty());
  gpu.claims.clear();
  gpu.sample.readings[Metric::kRunningProcesses] = 1;
  Restart();
  EXPECT_THAT(Rounds(5), IsEmpty());
  gpu.sample.readings[Metric::kRunningProcesses] = 0;
  EXPECT_THAT(Rounds(5), ElementsAre("job:42 compute_mode=default"));
}

TEST_F(ReconcilerTest, AModeIsNotRestoredWhileTheNextJobMayBeSettingIt) {
  JobStarts("42");
  gpu.claims.clear();
  controller_is_busy = true;
  EXPECT_THAT(Rounds(5), IsEmpty());
  JobStarts("43");
  controller_is_busy = false;
  EXPECT_THAT(Rounds(5), IsEmpty());
  gpu.claims.clear();
  EXPECT_THAT(Rounds(5), ElementsAre("job:43 compute_mode=default"));
}

TEST_F(ReconcilerTest, TheNextJobDoesNotInheritAMode) {
  JobStarts("42");
  gpu.claims = {{{OwnerKind::kSlurm, "43"}}};
  EXPECT_THAT(Rounds(5), ElementsAre("job:42 compute_mode=default"));
}

TEST_F(ReconcilerTest, AModeThatSomebodyChangedDuringTheJobIsLeftAlone) {
  JobStarts("42");
  UserSets({kComputeMode, "prohibited"});
  gpu.claims.clear();
  EXPECT_THAT(Rounds(5), IsEmpty());
}

TEST_F(ReconcilerTest, AJobsModeIsNotDriftFromTheConfig) {
  Configure({Exclusive()});
  Rounds(3);
  JobStarts("42", {kComputeMode, "default"});
  EXPECT_THAT(Rounds(5), IsEmpty());
  EXPECT_EQ(drift, "");
  gpu.claims.clear();
  EXPECT_THAT(Rounds(5), ElementsAre("job:42 compute_mode=exclusive_process"));
}

}  // namespace
}  // namespace gpuward::agent
