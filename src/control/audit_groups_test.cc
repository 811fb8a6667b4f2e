#include "control/audit_groups.h"

#include <gmock/gmock.h>

namespace gpuward {
namespace {

using testing::ElementsAre;

Receipt Entry(std::string node, std::string id, Outcome outcome = Outcome::kDone) {
  return {std::move(node), {.id = std::move(id), .instructions = {{Action::kReset}}}, outcome};
}

std::vector<AuditGroup> Grouped(const std::vector<Receipt>& entries, bool merges = true) {
  AuditGrouper grouper(10, merges);
  for (const Receipt& entry : entries) EXPECT_TRUE(grouper.Add(entry));
  return std::move(grouper).Finish();
}

TEST(AuditGrouper, ACommandHasOneGroupForEachOutcome) {
  const auto groups =
      Grouped({Entry("a", "1"), Entry("b", "1", Outcome::kFailed), Entry("c", "1")});
  ASSERT_EQ(groups.size(), 2);
  EXPECT_THAT(groups[0].nodes, ElementsAre("a", "c"));
  EXPECT_TRUE(groups[0].has_one_id);
}

TEST(AuditGrouper, SeparateCommandsAreGroupedOnlyIfNothingCameBetweenThem) {
  const auto groups = Grouped(
      {Entry("a", "1"), Entry("a", "2"), Entry("a", "3", Outcome::kFailed), Entry("a", "4")});
  ASSERT_EQ(groups.size(), 3);
  EXPECT_THAT(groups[0].nodes, ElementsAre("a", "a"));
  EXPECT_FALSE(groups[0].has_one_id);
}

TEST(AuditGrouper, EntriesThatDifferInAValueOrInForceStayApart) {
  Receipt forced = Entry("b", "1");
  forced.command.force = true;
  Receipt changed = Entry("c", "1");
  changed.changes = {{.before = "700W"}};
  EXPECT_EQ(Grouped({Entry("a", "1"), forced, changed}).size(), 3);
  EXPECT_EQ(Grouped({Entry("a", "1"), Entry("b", "1")}, false).size(), 2);
}

TEST(AuditGrouper, AFullPageStillTakesTheEntriesOfItsGroups) {
  AuditGrouper grouper(1, true);
  EXPECT_TRUE(grouper.Add(Entry("a", "1")));
  EXPECT_TRUE(grouper.Add(Entry("b", "1")));
  EXPECT_FALSE(grouper.Add(Entry("c", "2", Outcome::kFailed)));
}

}  // namespace
}  // namespace gpuward
