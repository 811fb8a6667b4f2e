#include "notify/delivery_schedule.h"

#include <vector>

#include <gtest/gtest.h>

namespace gpuward::notify {
namespace {

using namespace std::chrono_literals;
using Time = DeliverySchedule::Time;

constexpr Time kStart = 1h;

/// Returns when the messages go, if `count` nodes fail one after another.
std::vector<Time> MessageTimes(int count, Time gap) {
  DeliverySchedule schedule;
  std::vector<Time> times;
  std::size_t waiting = 0;
  int failed = 0;
  for (Time now = kStart; failed < count || waiting > 0; now += 10ms) {
    for (; failed < count && kStart + failed * gap <= now; ++failed, ++waiting)
      schedule.OnQueued(now);
    if (waiting == 0 || schedule.DueAt(now) > now) continue;
    schedule.OnDelivered(now, std::exchange(waiting, 0));
    times.push_back(now - kStart);
  }
  return times;
}

TEST(DeliverySchedule, FaultsThatComeTogetherMakeOneMessage) {
  EXPECT_EQ(MessageTimes(1, 0s), std::vector<Time>{1s});
  EXPECT_EQ(MessageTimes(8, 100ms), std::vector<Time>{1700ms});
}

TEST(DeliverySchedule, AThousandNodesMakeAtMostTenMessagesAndTheFirstIsPrompt) {
  for (const Time gap : {0ms, 1ms, 10ms, 60ms, 300ms}) {
    const std::vector<Time> times = MessageTimes(1000, gap);
    EXPECT_LE(times.size(), 10U);
    EXPECT_LE(times.front(), 2s);
  }
}

TEST(DeliverySchedule, SeparateFaultsAreNotDelayedUntilThereAreVeryMany) {
  EXPECT_EQ(MessageTimes(20, 3s).back(), 19 * 3s + 1s);
  EXPECT_LE(MessageTimes(1000, 2s).size(), 20 + 2000 / 10U + 1);
}

TEST(DeliverySchedule, RetriesBackOffToAMinute) {
  DeliverySchedule schedule;
  for (const Time delay : {1s, 2s, 4s, 8s, 16s, 32s, 60s, 60s}) {
    schedule.OnFailed(kStart);
    EXPECT_EQ(schedule.DueAt(kStart), kStart + delay);
  }
  schedule.OnDelivered(kStart, 1);
  schedule.OnFailed(kStart);
  EXPECT_EQ(schedule.DueAt(kStart), kStart + 1s);
}

}  // namespace
}  // namespace gpuward::notify
