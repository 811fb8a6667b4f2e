#include "agent/history/card_tracker.h"

#include <gmock/gmock.h>

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::SizeIs;

class CardTrackerTest : public testing::Test {
 protected:
  CardTrackerTest() {
    node.gpus.push_back({.index = 0, .identity = {"GPU-a", "H100", "0000:19:00.0"}});
    health.gpus.push_back({.identity = node.gpus[0].identity, .serial = "1"});
    SetErrors(0);
  }

  void SetErrors(double count) {
    node.gpus[0].sample.readings[Metric::kEccCorrectedAggregate] = count;
  }

  /// Runs a round each minute, and returns the records that are for the server.
  std::vector<CardRecord> SentIn(std::chrono::minutes period = 1min) {
    std::vector<CardRecord> sent;
    for (; period > 0min; period -= 1min) {
      node.time += 1min;
      node.taken_at += 1min;
      tracker.Update(node, health, {});
      for (CardChange& change : tracker.TakeChanges()) {
        if (change.is_for_server) sent.push_back(std::move(change.record));
      }
    }
    return sent;
  }

  Node node{.name = "gpu01", .ready = true, .time = WallTime(std::chrono::days(20'000))};
  NodeHealthRecord health;
  CardTracker tracker{{}};
};

TEST_F(CardTrackerTest, AQuietCardIsSentFourTimesADayAndAWearingOneHourly) {
  EXPECT_THAT(SentIn(), SizeIs(1));
  EXPECT_THAT(SentIn(24h), SizeIs(4));
  std::vector<CardRecord> sent;
  for (int minute = 1; minute <= 120; ++minute) {
    SetErrors(minute);
    std::ranges::move(SentIn(), std::back_inserter(sent));
  }
  ASSERT_THAT(sent, SizeIs(2));
  EXPECT_THAT(sent[1].wear, ElementsAre(WearReading{"ecc_corrected_aggregate_errors", 120}));
}

TEST_F(CardTrackerTest, ALostCardIsSentAtOnceWithItsFaultAndItsLastWear) {
  SentIn();
  SetErrors(9);
  SentIn();
  const WallTime last_seen = node.time;
  node.gpus[0].health = Health::kLost;
  node.gpus[0].sample = {};
  health.gpus[0].fatal_faults = {{node.time, "off_the_bus"}};
  const CardRecord record = SentIn().at(0);
  EXPECT_FALSE(record.is_present);
  EXPECT_EQ(record.stays.back().last_seen, last_seen);
  EXPECT_EQ(record.wear.at(0).value, 9);
  EXPECT_THAT(record.fatal_faults, SizeIs(1));
  EXPECT_THAT(SentIn(24h), SizeIs(0));
}

TEST_F(CardTrackerTest, ALongAbsenceIsRememberedAmongManyShortOnes) {
  const WallTime first_seen = SentIn().at(0).stays.at(0).first_seen;
  CardRecord record;
  for (std::size_t absence = 0; absence < 2 * kMaxCardStays; ++absence) {
    node.gpus[0].health = Health::kLost;
    SentIn(absence == 0 ? 60min : 1min);
    node.gpus[0].health = Health::kOk;
    record = SentIn().at(0);
  }
  EXPECT_THAT(record.stays, SizeIs(kMaxCardStays));
  EXPECT_EQ(record.stays.front(), (CardStay{"0000:19:00.0", first_seen, first_seen}));
}

TEST_F(CardTrackerTest, AnotherSerialStartsAnotherRecord) {
  SentIn();
  health.gpus[0].serial = "2";
  const std::vector<CardRecord> sent = SentIn();
  ASSERT_THAT(sent, SizeIs(2));
  EXPECT_FALSE(sent[0].is_present);
  EXPECT_EQ(sent[1].serial, "2");
  EXPECT_NE(sent[0].created_at, sent[1].created_at);
}

TEST_F(CardTrackerTest, ACardThatLeftBeforeThereWereCardRecordsIsSentWithItsHistory) {
  const CardStay stay{"0000:2a:00.0", node.time - 9h, node.time - 5h};
  tracker = CardTracker({.earlier_stays = {{"GPU-gone", {stay}}}});
  health.removed.push_back({.identity = {"GPU-gone", "H100", stay.pci_address},
                            .fatal_faults = {{stay.last_seen, "xid_79"}}});
  const CardRecord record = SentIn().at(1);
  EXPECT_THAT(record.stays, ElementsAre(stay));
  EXPECT_EQ(record.fatal_faults, health.removed[0].fatal_faults);
}

}  // namespace
}  // namespace gpuward::agent
