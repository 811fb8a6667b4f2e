#include "server/records/fleet_store.h"

#include <filesystem>

#include <gtest/gtest.h>

#include "stated.h"
#include "store/sqlite.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

class FleetStoreTest : public testing::Test {
 protected:
  FleetStoreTest() { EXPECT_NE(mkdtemp(directory.data()), nullptr); }
  ~FleetStoreTest() override { std::filesystem::remove_all(directory); }

  /// Opens the database anew, so that the next entry of each node prunes the audit log.
  FleetStore Open() const {
    auto database = store::SqliteDatabase::Open(directory + "/fleet.db", FleetSchema()).value();
    EXPECT_TRUE(database->MakeWritable());
    return FleetStore(std::move(database));
  }

  static Receipt ReceiptNumbered(std::size_t number) {
    return {"a", {std::to_string(number), WallTime(1000h) + static_cast<int>(number) * 1s}};
  }

  std::optional<Receipt> Stored(std::size_t number) const {
    const auto found = Open().Audit({{}, WallTime(2000h), std::to_string(number), 1}, {}).value();
    return found.empty() ? std::nullopt : std::optional(found.front());
  }

  std::string directory = std::filesystem::temp_directory_path() / "gpuward-test-XXXXXX";
};

TEST_F(FleetStoreTest, ANodesOldestLocalEntryIsDeletedAndAnOperatorsEntryStays) {
  const std::size_t limit = Limit("A node's own audit entries on the server");
  ASSERT_TRUE(Open().InsertReceipt(ReceiptNumbered(0), false));
  std::vector<Receipt> own;
  for (std::size_t number = 1; number < limit; ++number) own.push_back(ReceiptNumbered(number));
  ASSERT_TRUE(Open().StoreNodeReceipts("a", own));
  ASSERT_TRUE(Open().StoreNodeReceipts("a", {ReceiptNumbered(limit)}));
  EXPECT_TRUE(Stored(1));
  ASSERT_TRUE(Open().StoreNodeReceipts("a", {ReceiptNumbered(limit + 1)}));
  EXPECT_FALSE(Stored(1));
  EXPECT_TRUE(Stored(0) && Stored(2));
}

TEST_F(FleetStoreTest, ALocalEntryOverTheSizeLimitIsTruncated) {
  const std::size_t limit = Limit("An audit entry from a node");
  Receipt over = ReceiptNumbered(1);
  Receipt whole = ReceiptNumbered(2);
  over.command.gpus.resize(limit - 512, 'x');
  for (; wire::ToBytes(over).size() <= limit; over.command.gpus += 'x')
    whole.command.gpus = over.command.gpus;
  ASSERT_EQ(wire::ToBytes(whole).size(), limit);
  ASSERT_TRUE(Open().StoreNodeReceipts("a", {over, whole}));
  EXPECT_EQ(Stored(2), whole);
  EXPECT_EQ(Stored(1).value_or(over).command.gpus, "");
  EXPECT_TRUE(Stored(1).value_or(over).error.value_or(Error()).message.contains("too large"));
}

}  // namespace
}  // namespace gpuward::server
