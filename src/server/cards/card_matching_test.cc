#include "server/cards/card_matching.h"

#include <algorithm>

#include <gmock/gmock.h>

namespace gpuward::server {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

constexpr const char* kUuid = "GPU-8f6b2c1d-1111-2222-3333-444444444444";

WallTime Hour(int hour) { return WallTime(std::chrono::days(20'000) + std::chrono::hours(hour)); }

FatalFault FaultAt(int hour, std::string code = "xid_79") { return {Hour(hour), std::move(code)}; }

/// Returns the record of a card that was in the node from one hour to another.
NodeCardRecord Stay(std::string node, int from, int to, std::vector<FatalFault> faults = {}) {
  return {std::move(node),
          {.created_at = Hour(from),
           .identity = {kUuid, "H100", "0000:19:00.0", "10de:2330"},
           .serial = "1",
           .stays = {{"0000:19:00.0", Hour(from), Hour(to)}},
           .fatal_faults = std::move(faults)}};
}

/// Returns what the record that last heard of the card is told. The records must be of one card.
CardFaults ToldToLast(std::vector<NodeCardRecord> records) {
  const std::vector<CardHistory> cards = SeparateCards(std::move(records));
  EXPECT_THAT(cards, SizeIs(1));
  return FaultsElsewhere(cards.front(), cards.front().back(), Hour(100));
}

TEST(CardMatching, ANodeGetsTheOtherNodesFaultsInWhateverOrderTheyCame) {
  std::vector records{Stay("a", 0, 10, {FaultAt(5)}), Stay("b", 11, 20, {FaultAt(15)}),
                      Stay("c", 21, 30, {FaultAt(25)})};
  do {
    EXPECT_THAT(ToldToLast(records).faults, ElementsAre(FaultAt(5), FaultAt(15)));
  } while (std::ranges::next_permutation(records, {}, &NodeCardRecord::node).found);
}

TEST(CardMatching, ACardCannotBeInTwoNodesAtOnce) {
  EXPECT_THAT(SeparateCards({Stay("a", 0, 10), Stay("b", 9, 9), Stay("c", 20, 30)}), SizeIs(3));
}

TEST(CardMatching, AnotherSerialModelOrASimulationMakesAnotherCard) {
  std::vector records{Stay("a", 0, 1), Stay("b", 2, 3), Stay("c", 4, 5), Stay("d", 6, 7),
                      Stay("e", 8, 9)};
  records[1].record.serial = "2";
  records[2].record.identity.pci_id = "10de:20b2";
  records[3].record.simulated = true;
  records[4].record.serial.clear();
  EXPECT_THAT(SeparateCards(records), SizeIs(5));
}

TEST(CardMatching, AUuidThatIsMadeFromASlotPassesNothingOn) {
  std::vector records{Stay("a", 0, 10, {FaultAt(5)}), Stay("a", 11, 20), Stay("b", 21, 30)};
  for (auto& each : records) each.record.identity.uuid = "GPU-808656a0-0000-0000-0000-000000019000";
  EXPECT_THAT(SeparateCards(records), SizeIs(2));
  records.pop_back();
  EXPECT_THAT(ToldToLast(records).faults, IsEmpty());
}

TEST(CardMatching, ANodeHasNoSayAboutTheFutureOrAboutTheCardsTimeInAnotherNode) {
  const std::vector card{Stay("a", 0, 10, {FaultAt(5), FaultAt(15), FaultAt(101)}),
                         Stay("b", 11, 20)};
  EXPECT_THAT(FaultsElsewhere(card, card[1], Hour(100)).faults, ElementsAre(FaultAt(5)));
}

TEST(CardMatching, PermanentDamageCountsOnceHoweverManyNodesFindIt) {
  const CardFaults told =
      ToldToLast({Stay("a", 0, 10, {FaultAt(2), FaultAt(5, "row_remap_failed")}),
                  Stay("b", 11, 20, {FaultAt(11, "row_remap_failed")}),
                  Stay("c", 21, 30, {FaultAt(21, "row_remap_failed")})});
  EXPECT_THAT(told.faults, ElementsAre(FaultAt(2)));
}

TEST(CardMatching, AFaultThatANewDatabaseFindsInTheKernelLogCountsOnce) {
  FatalFault replayed = FaultAt(5);
  replayed.time += std::chrono::milliseconds(3);
  const CardFaults told = ToldToLast(
      {Stay("a", 0, 10, {FaultAt(1), FaultAt(3), FaultAt(5)}), Stay("a", 11, 20, {replayed})});
  EXPECT_THAT(told.faults, ElementsAre(FaultAt(1), FaultAt(3)));
}

TEST(CardMatching, ACardThatStaysDownOverTheBootsOfADisklessNodeHasOneFault) {
  std::vector records{Stay("a", 0, 10, {FaultAt(10)})};
  for (const int boot : {11, 12}) {
    records.push_back(Stay("a", boot, boot, {FaultAt(boot, "not_in_driver")}));
    records.back().record.stays.clear();
    records.back().record.serial.clear();
  }
  records.push_back(Stay("a", 13, 20));
  EXPECT_THAT(ToldToLast(records).faults, SizeIs(1));
}

TEST(CardMatching, ANewStartHoldsOnlyIfTheCardWasInTheNodeThatGaveIt) {
  std::vector records{Stay("a", 0, 10), Stay("b", 20, 30)};
  records[0].record.new_start_at = Hour(9);
  EXPECT_EQ(ToldToLast(records).new_start_at, Hour(9));
  records[0].record.new_start_at = Hour(11);
  EXPECT_EQ(ToldToLast(records).new_start_at, std::nullopt);
}

TEST(CardMatching, AStayLastsForAsLongAsItsNodeReportsTheCard) {
  const auto cards_if = [](bool connected, int reported_at, Health health) {
    std::vector records{Stay("a", 0, 1), Stay("b", 10, 11)};
    records[0].record.is_present = true;
    NodeStatus status{.replica = "r", .connected = connected, .reported_at = Hour(reported_at)};
    status.summary.gpus.push_back({.index = 0, .identity = {kUuid}, .health = health});
    const NodeRegistry::Entries nodes{
        {"a", std::make_shared<const NodeEntry>(NodeEntry{.name = "a", .status = status})}};
    AddLatestSightings(records, nodes, {{"r"}, {}, {}}, Hour(12));
    return SeparateCards(records).size();
  };
  EXPECT_EQ(cards_if(true, 9, Health::kOk), 2);
  EXPECT_EQ(cards_if(false, 11, Health::kFailed), 2);
  EXPECT_EQ(cards_if(false, 9, Health::kOk), 1);
  EXPECT_EQ(cards_if(true, 12, Health::kLost), 1);
}

TEST(CardMatching, ACardThatIsBackInANodeIsOneCardEvenBeforeItsRecordSaysSo) {
  std::vector records{Stay("a", 0, 1), Stay("b", 5, 6)};
  records[0].record.is_present = true;
  NodeStatus status{.replica = "r", .connected = true, .since = Hour(10), .reported_at = Hour(10)};
  status.summary.gpus.push_back({.index = 0, .identity = {kUuid}});
  const NodeRegistry::Entries nodes{
      {"a", std::make_shared<const NodeEntry>(NodeEntry{.name = "a", .status = status})}};
  AddLatestSightings(records, nodes, {{"r"}, {}, {}}, Hour(12));
  EXPECT_TRUE(records[0].is_current);
  EXPECT_THAT(SeparateCards(records), SizeIs(1));
}

}  // namespace
}  // namespace gpuward::server
