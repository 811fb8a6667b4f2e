#include "control/plan.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gpuward {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using enum Action;

Instruction Limit300() { return {kPowerLimit, "300W", 300, 300}; }
Instruction Prohibit() { return {kComputeMode, "prohibited"}; }
SettingState LimitIs400() {
  return {.value = "400W", .default_value = "400W", .min = 100, .max = 400};
}

Claim JobClaim(std::string job, std::string partition = "") {
  return {{OwnerKind::kSlurm, std::move(job)}, std::move(partition)};
}

/// The node has three idle GPUs, and GPU 2 has two partitions.
class PlanTest : public testing::Test {
 protected:
  PlanTest() {
    for (int i = 0; i < 3; ++i) {
      Gpu& gpu = node.gpus.emplace_back();
      gpu.index = gpu.ordinal = i;
      gpu.identity = {fmt::format("GPU-card-{}", i), "H100", fmt::format("0000:0{}:00.0", i)};
      gpu.sample.readings[Metric::kRunningProcesses] = 0;
    }
    const Readings idle = node.gpus[2].sample.readings;
    node.gpus[2].sample.partitions = {{.uuid = "MIG-small", .profile = "1g", .readings = idle},
                                      {.uuid = "MIG-large", .profile = "3g", .readings = idle}};
  }

  /// Returns the targets' UUIDs, or the error's message.
  std::vector<std::string> Targets(Action action, std::string gpus) const {
    const auto targets =
        TargetsOf({.gpus = std::move(gpus), .instructions = {{action}}}, node.gpus);
    if (!targets) return {targets.error().message};
    std::vector<std::string> uuids;
    std::ranges::transform(*targets, std::back_inserter(uuids), &DeviceRef::Uuid);
    return uuids;
  }

  /// The driver reports `settings` for the steps in turn, and starts over when they run out.
  Result<CommandPlan> Plan(const Command& command,
                           const std::vector<SettingState>& settings = {{}}) const {
    CommandPlan plan = TRY(DraftPlan(TRY(TargetsOf(command, node.gpus)), command.instructions));
    for (std::size_t i = 0; i < plan.size(); ++i) plan[i].setting = settings[i % settings.size()];
    return ValidatePlan(std::move(plan), command, node);
  }

  Error Refusal(const Command& command, const std::vector<SettingState>& settings = {{}}) const {
    const Result<CommandPlan> plan = Plan(command, settings);
    return plan ? Error{ErrorCode::kNone} : plan.error();
  }

  ChangeRecord Predicted(const Instruction& instruction, const SettingState& setting) const {
    return Plan({.gpus = "0", .instructions = {instruction}}, {setting}).value().at(0).change;
  }

  ChangeRecord Applied(const Instruction& instruction, const SettingState& before,
                       const SettingState& after, const std::optional<Error>& failure = {}) const {
    PlanStep step = Plan({.gpus = "0", .instructions = {instruction}}, {before}).value().at(0);
    RecordReadBack(step, failure, after);
    return step.change;
  }

  Node node;
};

TEST_F(PlanTest, ASelectorTargetsExactlyTheGpusThatItNames) {
  EXPECT_THAT(Targets(kReset, "2,0"), ElementsAre("GPU-card-0", "GPU-card-2"));
}

TEST_F(PlanTest, OnlyHarmlessActionsApplyToAllGpusByDefault) {
  for (const Action action : {kHealthClear, kHealthAccept, kMigProfiles})
    EXPECT_EQ(Targets(action, "").size(), 3) << EnumName(action);
  for (const Action action : {kPowerLimit, kReset, kMigDelete})
    EXPECT_THAT(Targets(action, ""), ElementsAre("no GPU is named")) << EnumName(action);
}

TEST_F(PlanTest, ASelectorThatIsEvenPartlyWrongIsRefused) {
  for (const char* gpus : {"9", "0,9", "1-3", "first"})
    EXPECT_EQ(Refusal({.gpus = gpus, .instructions = {{kReset}}}).code, ErrorCode::kUnknownGpu);
}

TEST_F(PlanTest, AnActionOnTheNodeHasOneStepAndNamesNoGpu) {
  EXPECT_THAT(Targets(kDetach, "all"), IsEmpty());
  EXPECT_THAT(Targets(kAttach, "0"), ElementsAre(HasSubstr("all of a node's GPUs")));
  EXPECT_EQ(Plan({.instructions = {{kDetach}}}).value().size(), 1);
}

TEST_F(PlanTest, OnlyMigDeleteAcceptsAPartition) {
  EXPECT_THAT(Targets(kMigDelete, "MIG-large"), ElementsAre("MIG-large"));
  EXPECT_THAT(Targets(kReset, "MIG-large"), ElementsAre(HasSubstr("is a partition of GPU 2")));
}

TEST_F(PlanTest, APartitionCanBeDeletedWhileItsNeighbourIsInUse) {
  node.gpus[2].claims = {JobClaim("42", "MIG-small")};
  const auto deletion = [](const char* gpus) {
    return Command{.gpus = gpus, .instructions = {{kMigDelete}}};
  };
  const PlanStep step = Plan(deletion("MIG-large"), {{.processes = 1}}).value().at(0);
  EXPECT_EQ(step.instruction.value, "MIG-large");
  EXPECT_EQ(step.change.wanted, "-3g");
  EXPECT_EQ(Refusal(deletion("MIG-small")).code, ErrorCode::kInUse);
  EXPECT_EQ(Refusal(deletion("2")).code, ErrorCode::kInUse);
}

TEST_F(PlanTest, AGpuWithoutReadingsCanOnlyBeReset) {
  node.gpus[0].sample = {};
  EXPECT_EQ(Refusal({.gpus = "0", .instructions = {Limit300()}}).code, ErrorCode::kGpuUnavailable);
  EXPECT_TRUE(Plan({.gpus = "0", .instructions = {{kReset}}, .force = true}));
  node.gpus[0].index.reset();
  EXPECT_EQ(Refusal({.gpus = "GPU-card-0", .instructions = {{kReset}}, .force = true}).code,
            ErrorCode::kGpuUnavailable);
}

TEST_F(PlanTest, ARangeErrorComesBeforeLackOfSupportWhichComesBeforeUse) {
  node.gpus[0].claims = {JobClaim("42")};
  const Command command{.gpus = "all", .instructions = {Limit300(), Prohibit()}};
  std::vector<SettingState> settings(6);
  settings[2].unavailable = Error{ErrorCode::kNotSupported};
  settings[4] = {.min = 100, .max = 250};
  EXPECT_EQ(Refusal(command, settings).message,
            "power_limit=300W on GPU 2 is out of range: the GPU accepts 100 to 250 W");
  settings[4] = {};
  EXPECT_THAT(Refusal(command, settings).message, HasSubstr("on GPU 1 (H100) is not supported"));
  settings[2] = {};
  EXPECT_THAT(Refusal(command, settings).message, HasSubstr("on GPU 0: slurm job 42 holds it"));
}

TEST_F(PlanTest, DefaultNeedsTheDriverToReportOne) {
  EXPECT_EQ(Predicted({kPowerLimit, "default"}, {.value = "300W", .default_value = "400W"}).wanted,
            "400W");
  EXPECT_EQ(Refusal({.gpus = "0", .instructions = {{kPowerLimit, "default"}}}).code,
            ErrorCode::kNotSupported);
  EXPECT_TRUE(Plan({.gpus = "0", .instructions = {{kComputeMode, "default"}}}));
}

TEST_F(PlanTest, UseBlocksOnlyADisruptiveChangeThatIsNotForced) {
  const SettingState used{.value = "default", .processes = 1};
  Command command{.gpus = "0", .instructions = {Prohibit()}};
  EXPECT_EQ(Refusal(command, {used}).code, ErrorCode::kInUse);
  EXPECT_EQ(Predicted(Limit300(), used).outcome, Outcome::kPlanned);
  EXPECT_EQ(Predicted({kComputeMode, "default"}, used).outcome, Outcome::kUnchanged);
  command.force = true;
  EXPECT_TRUE(Plan(command, {used}));
}

TEST_F(PlanTest, AJobIsNotBlockedByItsOwnClaim) {
  node.gpus[0].claims = {JobClaim("42")};
  EXPECT_TRUE(Plan({.gpus = "0", .instructions = {Prohibit()}, .job = "42"}));
  EXPECT_FALSE(Plan({.gpus = "0", .instructions = {Prohibit()}, .job = "43"}));
}

TEST_F(PlanTest, AClaimAfterValidationFailsTheStep) {
  const Command command{.gpus = "0-1", .instructions = {Prohibit()}};
  CommandPlan plan = Plan(command).value();
  node.gpus[1].claims = {JobClaim("42")};
  for (PlanStep& step : plan) FailIfClaimed(step, command, node);
  EXPECT_EQ(plan[0].change.outcome, Outcome::kPlanned);
  EXPECT_EQ(plan[1].change.outcome, Outcome::kFailed);
}

TEST_F(PlanTest, LinkedGpusAreResetOnlyTogether) {
  const SettingState linked{.linked_gpus = {"0000:00:00.0", "0000:01:00.0"}};
  EXPECT_THAT(Refusal({.gpus = "0", .instructions = {{kReset}}}, {linked}).message,
              HasSubstr("would also reset 0000:01:00.0,"));
  EXPECT_TRUE(Plan({.gpus = "0-1", .instructions = {{kReset}}}, {linked}));
}

TEST_F(PlanTest, NewInstancesNeedAKnownProfileAndRoom) {
  const auto refusal = [&](const char* profiles) {
    return Refusal({.gpus = "0", .instructions = {{kMigCreate, profiles}}},
                   {{.profiles = {{.name = "1g", .free = 2}, {.name = "3g", .free = 0}}}})
        .message;
  };
  EXPECT_EQ(refusal("1g,1g"), "");
  EXPECT_THAT(refusal("1g,1g,1g"), HasSubstr("room for only 2 more"));
  EXPECT_THAT(refusal("1g,11g"), HasSubstr("profiles are 1g, 3g"));
}

TEST_F(PlanTest, AListingOfProfilesSkipsGpusWithoutMigUnlessNoneHasIt) {
  const Command command{.instructions = {{kMigProfiles}}};
  const SettingState no_mig{.unavailable = Error{ErrorCode::kNotSupported}};
  EXPECT_EQ(Plan(command, {no_mig, {}}).value().size(), 1);
  EXPECT_EQ(Refusal(command, {no_mig}).code, ErrorCode::kNotSupported);
}

TEST_F(PlanTest, AnEccModeThatIsAlreadyPendingIsNotSetAgain) {
  const SettingState turning_off{.value = "on", .pending = "off"};
  EXPECT_EQ(Predicted({kEcc, "off"}, turning_off).outcome, Outcome::kPending);
  EXPECT_EQ(Predicted({kEcc, "on"}, turning_off).outcome, Outcome::kPlanned);
}

TEST_F(PlanTest, AChangeIsDoneOnlyIfTheDriverDoesNotContradictIt) {
  EXPECT_EQ(Applied(Limit300(), LimitIs400(), {.value = "300W"}).outcome, Outcome::kDone);
  EXPECT_EQ(Applied(Limit300(), LimitIs400(), {}).outcome, Outcome::kDone);
  EXPECT_EQ(Applied(Limit300(), LimitIs400(), {.value = "310W"}).message,
            "the driver accepted the change, but shows 310W");
  EXPECT_EQ(Applied(Limit300(), LimitIs400(), {.value = "300W"}, Error()).outcome,
            Outcome::kFailed);
}

TEST_F(PlanTest, ClocksMayBeRoundedButNotIgnored) {
  const Instruction clocks{kClocks, "500-1210MHz", 500, 1210};
  const SettingState rounded{.value = "500-1200MHz"};
  const SettingState original{.value = "300-2100MHz"};
  EXPECT_EQ(Applied(clocks, original, rounded).outcome, Outcome::kDone);
  EXPECT_EQ(Applied(clocks, rounded, rounded).outcome, Outcome::kDone);
  EXPECT_EQ(Applied(clocks, original, original).outcome, Outcome::kFailed);
}

TEST_F(PlanTest, OnlyOtherNvidiaGpusWithoutPersistenceHaveVolatileSettings) {
  const CommandPlan reset = Plan({.gpus = "0", .instructions = {{kReset}}}).value();
  node.gpus[2].sample.readings[Metric::kPersistenceEnabled] = 1;
  std::vector<std::string> settings;
  for (const PlanStep& step : VolatileSettings(reset, node))
    settings.push_back(fmt::format("{} {}", DisplayName(step.gpu), EnumName(step.change.action)));
  EXPECT_THAT(settings, ElementsAre("GPU 1 power_limit", "GPU 1 compute_mode"));
  node.gpus[1].vendor = Vendor::kAmd;
  EXPECT_TRUE(VolatileSettings(reset, node).empty());
}

TEST(CheckDetach, ARunningJobBlocksADetachAndAManualJobIsNotNamed) {
  const std::vector<Job> jobs{{.id = "secret"}};
  EXPECT_THAT(CheckDetach({.instructions = {{kDetach}}}, jobs).error().message,
              testing::StartsWith("cannot detach: a job is running"));
  EXPECT_TRUE(CheckDetach({.instructions = {{kDetach}}, .force = true}, jobs));
  EXPECT_TRUE(CheckDetach({.instructions = {{kDetach}}}, {}));
}

TEST(Receipt, TheOutcomeSumsUpTheChanges) {
  using enum Outcome;
  const auto outcome_of = [](Outcome first, Outcome second) {
    Receipt receipt{.changes = {{.outcome = first}, {.outcome = second}}};
    receipt.DeriveOutcome();
    return receipt.outcome;
  };
  EXPECT_EQ(outcome_of(kUnchanged, kUnchanged), kUnchanged);
  EXPECT_EQ(outcome_of(kUnchanged, kDone), kDone);
  EXPECT_EQ(outcome_of(kPending, kDone), kPending);
  EXPECT_EQ(outcome_of(kUnchanged, kFailed), kFailed);
  EXPECT_EQ(outcome_of(kDone, kFailed), kPartial);
  EXPECT_EQ(outcome_of(kFailed, kUnknown), kUnknown);
}

}  // namespace
}  // namespace gpuward
