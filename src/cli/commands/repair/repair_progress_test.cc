#include "cli/commands/repair/repair_progress.h"

#include <gtest/gtest.h>

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;
using enum RepairStep;

RepairProgress Following(std::initializer_list<Outcome> outcomes) {
  Receipt receipt{.node = "a", .command = {.id = "new"}};
  for (int index = 0; const Outcome outcome : outcomes) {
    receipt.changes.push_back(
        {.index = index, .uuid = "GPU-" + std::to_string(index), .outcome = outcome});
    ++index;
  }
  return RepairProgress(std::array{receipt});
}

ListedRepair At(RepairStep step, std::string id = "new", std::string uuid = "GPU-0") {
  return {.node = "a", .repair = {.id = std::move(id), .uuid = std::move(uuid), .step = step}};
}

TEST(RepairProgress, EachStepAndMessageIsNewsOnce) {
  RepairProgress progress = Following({Outcome::kDone});
  ListedRepair waiting = At(kAwaitingJobs);
  EXPECT_EQ(progress.Update({{waiting}}, 0s).size(), 1);
  EXPECT_EQ(progress.Update({{waiting}}, 1s).size(), 0);
  waiting.repair.message = "job 42 is using the GPU";
  EXPECT_EQ(progress.Update({{waiting}}, 2s).size(), 1);
  EXPECT_FALSE(progress.IsOver());
  EXPECT_EQ(progress.Update({{At(kRepaired)}}, 3s).size(), 1);
  EXPECT_TRUE(progress.IsOver());
  EXPECT_TRUE(progress.AllAreRepaired());
}

TEST(RepairProgress, AnEarlierRepairOfTheGpuIsNotTakenForThisOne) {
  for (const Outcome outcome : {Outcome::kDone, Outcome::kUnchanged}) {
    RepairProgress progress = Following({outcome});
    EXPECT_TRUE(progress.Update({{At(kRepaired, "old")}}, 0s).empty());
    EXPECT_FALSE(progress.IsOver());
    progress.Update({{At(kTesting)}}, 1s);
    progress.Update({{At(kFailed)}}, 2s);
    EXPECT_TRUE(progress.IsOver());
    EXPECT_FALSE(progress.AllAreRepaired());
  }
}

TEST(RepairProgress, ARepairThatWasUnderWayAndHasEndedSinceGivesItsOutcome) {
  RepairProgress progress = Following({Outcome::kUnchanged});
  progress.Update({{At(kRepaired, "other")}}, 0s);
  progress.Update({{At(kRepaired, "other")}}, RepairProgress::kPatience);
  EXPECT_TRUE(progress.AllAreRepaired());
}

TEST(RepairProgress, OneFailureAmongSeveralGpusIsAFailure) {
  RepairProgress progress = Following({Outcome::kDone, Outcome::kDone, Outcome::kRefused});
  progress.Update({{At(kRepaired), At(kTesting, "new", "GPU-1")}}, 0s);
  EXPECT_FALSE(progress.IsOver());
  progress.Update({{At(kRepaired), At(kCancelled, "new", "GPU-1")}}, 1s);
  EXPECT_TRUE(progress.IsOver());
  EXPECT_FALSE(progress.AllAreRepaired());
  EXPECT_EQ(progress.Latest().size(), 2);
}

TEST(RepairProgress, ARebootOrAnOutageMayTakeAnyTime) {
  RepairProgress progress = Following({Outcome::kDone});
  ListedRepair away = At(kRebooting);
  progress.Update({{away}}, 0s);
  away.is_current = false;
  EXPECT_EQ(progress.Update({{away}}, 1s).size(), 1);
  progress.Update({{away}}, 1h);
  progress.Update({}, 2h);
  progress.NoteOutage();
  progress.Update({}, 3h);
  EXPECT_FALSE(progress.IsOver());
}

TEST(RepairProgress, ARepairThatIsNoLongerListedIsLost) {
  RepairProgress progress = Following({Outcome::kDone});
  progress.Update({{At(kTesting)}}, 0s);
  progress.Update({{At(kRepaired, "later")}}, 1s);
  progress.Update({{At(kRepaired, "later")}}, 1s + RepairProgress::kPatience);
  EXPECT_TRUE(progress.IsOver());
  EXPECT_FALSE(progress.AllAreRepaired());
  EXPECT_EQ(progress.Lost().size(), 1);
  EXPECT_TRUE(progress.Latest().empty());
}

}  // namespace
}  // namespace gpuward::cli
