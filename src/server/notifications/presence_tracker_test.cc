#include "server/notifications/presence_tracker.h"

#include <gtest/gtest.h>

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;
using enum notify::Presence;

class PresenceTrackerTest : public testing::Test {
 protected:
  PresenceTrackerTest() { Report(); }

  void Report() {
    entry.status.replica = "own";
    entry.status.connected = true;
    entry.status.reported_at = WallTime(now);
    EXPECT_EQ(After(0s), kUp);
  }

  notify::Presence After(std::chrono::seconds time) {
    now += time;
    return tracker.Update(entry, liveness, now, WallTime(now)).presence;
  }

  std::chrono::nanoseconds now = 1h;
  NodeEntry entry{"gpu01"};
  ReplicaLiveness liveness{{"own"}, {}, WallTime(now)};
  PresenceTracker tracker{10s};
};

TEST_F(PresenceTrackerTest, AnAgentHasTwentySecondsToRestart) {
  entry.status.connected = false;
  EXPECT_EQ(After(9s), kUnknown);
  EXPECT_EQ(After(19s), kUnknown);
  Report();
  entry.status.connected = false;
  EXPECT_EQ(After(9s), kUnknown);
  EXPECT_EQ(After(20s), kDown);
}

TEST_F(PresenceTrackerTest, ASilentNodeIsDownBeforeItsConnectionTimesOut) {
  EXPECT_EQ(After(24s), kUp);
  EXPECT_EQ(After(1s), kDown);
  tracker.Restart();
  EXPECT_EQ(After(0s), kUnknown);
  entry.status.connected = false;
  EXPECT_EQ(After(25s), kDown);
  Report();
}

TEST_F(PresenceTrackerTest, TheServersOwnAbsenceIsNotTheNodes) {
  tracker.Restart();
  EXPECT_EQ(After(60s), kUp);
  entry.status.replica = "stopped";
  EXPECT_EQ(After(60s), kUnknown);
  EXPECT_EQ(After(kReconnectGracePeriod), kDown);
}

TEST_F(PresenceTrackerTest, ARepairHasHalfAnHourToReboot) {
  entry.status.summary.repairs = {{.step = RepairStep::kRebooting}};
  entry.status.connected = false;
  EXPECT_EQ(After(29min), kUnknown);
  EXPECT_EQ(After(1min), kDown);
  entry.spec.removed = true;
  EXPECT_EQ(After(0s), kGone);
}

}  // namespace
}  // namespace gpuward::server
