#include "server/records/card_records.h"

#include <filesystem>

#include <gmock/gmock.h>

#include "base/system/random.h"
#include "server/records/record_batches.h"
#include "server/records/record_expiry.h"
#include "usage/daily_usage.h"
#include "wire/records/card_records.h"
#include "wire/records/records.h"
#include "wire/records/shared_records.h"

namespace gpuward::server {
namespace {

using std::chrono::days;
using testing::IsEmpty;
using testing::SizeIs;
using wire::RecordKind;

constexpr WallTime kNow{days(20'000)};

class CardRecordsTest : public testing::Test {
 protected:
  CardRecordsTest() { std::filesystem::create_directory(directory_); }
  ~CardRecordsTest() override { std::filesystem::remove_all(directory_); }

  store::SqlConnection& Sql() { return *connection_.Get().value(); }

  void Send(RecordKind kind, std::string bytes) {
    const NodeBatch batch{
        "gpu01", {"log", position_, position_ + 1, {{std::to_underlying(kind), std::move(bytes)}}}};
    position_ = StoreBatches(Sql(), {&batch, 1}, kNow).value().front();
  }

  void SendCard(std::string uuid, days age, std::vector<FatalFault> faults = {}) {
    Send(RecordKind::kCard, wire::Encode(CardRecord{.created_at = kNow - age,
                                                    .identity = {std::move(uuid)},
                                                    .fatal_faults = std::move(faults)}));
  }

  bool DeleteSome(const RecordLimits& limits) {
    return DeleteSomeOldRecords(Sql(), limits, kNow).value();
  }
  bool Has(const std::string& uuid) { return !FindCards(Sql(), uuid).value().empty(); }

 private:
  std::string directory_ = testing::TempDir() + "gpuward-cards-" + RandomHex(8);
  RecordConnection connection_{directory_ + "/fleet.db", false};
  std::int64_t position_ = 0;
};

TEST_F(CardRecordsTest, OnlyTheChangesOfAUuidThatHasHadAFaultAreFollowed) {
  SendCard("GPU-a", days(1));
  EXPECT_THAT(ReadFaultyUuids(Sql(), 0, 10).value(), IsEmpty());
  SendCard("GPU-a", days(1), {{kNow, "xid_79"}});
  const std::int64_t change = ReadFaultyUuids(Sql(), 0, 10).value().at(0).change;
  EXPECT_THAT(ReadFaultyUuids(Sql(), change, 10).value(), IsEmpty());
  SendCard("GPU-a", days(1));  // The node takes the fault back.
  SendCard("GPU-a", days(0));
  EXPECT_THAT(ReadFaultyUuids(Sql(), change, 10).value(), SizeIs(1));
}

TEST_F(CardRecordsTest, ACardExpiresByItsAge) {
  Send(RecordKind::kDailyUsage, wire::Encode(DailyUsage{.id = 1, .day = DayOf(kNow)}));
  SendCard("GPU-old", days(401));
  SendCard("GPU-new", days(399));
  EXPECT_TRUE(DeleteSome({}));
  EXPECT_FALSE(Has("GPU-old"));
  EXPECT_TRUE(Has("GPU-new"));
}

TEST_F(CardRecordsTest, CardsAreTheLastToGoUnderTheSizeCap) {
  SendCard("GPU-old", days(100));
  SendCard("GPU-new", days(0));
  Send(RecordKind::kEvent, wire::Encode(Event{.id = 1, .reason = {"xid_79", "", "", kNow}}));
  Send(RecordKind::kDailyUsage, wire::Encode(DailyUsage{.id = 1, .day = DayOf(kNow) - 5}));
  for (int other_records = 0; other_records < 2; ++other_records) {
    EXPECT_TRUE(DeleteSome({.max_bytes = 1}));
    EXPECT_TRUE(Has("GPU-old"));
  }
  while (DeleteSome({.max_bytes = 1})) continue;
  EXPECT_FALSE(Has("GPU-old"));
  EXPECT_TRUE(Has("GPU-new"));
}

}  // namespace
}  // namespace gpuward::server
