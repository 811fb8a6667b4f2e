#include "cli/commands/run/queue_rule.h"

#include <vector>

#include <gtest/gtest.h>

namespace gpuward::cli {
namespace {

std::size_t Ahead(const std::vector<QueueEntry>& queue, const QueueEntry& caller,
                  const std::vector<std::string>& devices) {
  return CountCallersAhead(queue, caller, devices);
}

TEST(QueueRule, ALargeRequestKeepsEachOfItsDevicesFromLaterCallers) {
  const std::vector<QueueEntry> queue{{10, 1, "a"}, {10, 1, "b"}};
  EXPECT_EQ(Ahead(queue, {20, 2}, {"a"}), 1);
  EXPECT_EQ(Ahead(queue, {20, 2}, {"a", "b"}), 1);
}

TEST(QueueRule, ACallerDoesNotWaitForThoseWhoWantOtherDevices) {
  EXPECT_EQ(Ahead({{10, 1, "a"}, {11, 3, ""}}, {20, 2}, {"b"}), 0);
}

TEST(QueueRule, ACallerDoesNotWaitForItselfOrForLaterCallers) {
  EXPECT_EQ(Ahead({{20, 2, "a"}, {30, 1, "a"}}, {20, 2}, {"a"}), 0);
}

TEST(QueueRule, OneOfTwoCallersThatArriveTogetherIsFirst) {
  const std::vector<QueueEntry> queue{{10, 1, "a"}, {10, 2, "a"}};
  EXPECT_EQ(Ahead(queue, {10, 1}, {"a"}), 0);
  EXPECT_EQ(Ahead(queue, {10, 2}, {"a"}), 1);
}

TEST(QueueRule, AnEntryIsReadAsItWasWrittenAndOtherNamesAreIgnored) {
  for (const QueueEntry& entry : {QueueEntry{5, 6, "MIG-GPU-1234/1/0"}, QueueEntry{5, 6, ""}})
    EXPECT_EQ(ParseQueueEntry(FormatQueueEntry(entry)), entry);
  for (const char* name : {"", "5/6", "x/6/a", "5//a", "99999999999999999999/6/a"})
    EXPECT_FALSE(ParseQueueEntry(name)) << name;
}

}  // namespace
}  // namespace gpuward::cli
