#include "server/records/fleet_store.h"

#include <filesystem>

#include <gtest/gtest.h>

#include "stated.h"
#include "store/database.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

class RecordsTest : public testing::Test {
 protected:
  RecordsTest() { EXPECT_NE(mkdtemp(directory.data()), nullptr); }
  ~RecordsTest() override { std::filesystem::remove_all(directory); }

  /// As after a restart, when the first entry of each node prunes.
  FleetStore Open() const {
    auto database = store::Database::Open(directory + "/fleet.db", TheSchema()).value();
    EXPECT_TRUE(database->MakeWritable());
    return FleetStore(std::move(database));
  }

  static Receipt Numbered(std::size_t number) {
    return {"a", {std::to_string(number), WallTime(1000h) + static_cast<int>(number) * 1s}};
  }

  std::optional<Receipt> Stored(std::size_t number) const {
    const auto found = Open().Audit({{}, WallTime(2000h), std::to_string(number), 1}, {}).value();
    return found.empty() ? std::nullopt : std::optional(found.front());
  }

  std::string directory = std::filesystem::temp_directory_path() / "gpuward-test-XXXXXX";
};

TEST_F(RecordsTest, ANodesOldestOwnEntryGoesAndAnOperatorsStays) {
  const std::size_t most = Limit("A node's own audit entries on the server");
  ASSERT_TRUE(Open().Enter(Numbered(0), false));
  std::vector<Receipt> own;
  for (std::size_t number = 1; number < most; ++number) own.push_back(Numbered(number));
  ASSERT_TRUE(Open().Accept("a", own));
  ASSERT_TRUE(Open().Accept("a", {Numbered(most)}));
  EXPECT_TRUE(Stored(1));
  ASSERT_TRUE(Open().Accept("a", {Numbered(most + 1)}));
  EXPECT_FALSE(Stored(1));
  EXPECT_TRUE(Stored(0) && Stored(2));
}

TEST_F(RecordsTest, ANodesOwnEntryPastTheLimitIsCutShort) {
  const std::size_t most = Limit("An audit entry from a node");
  Receipt over = Numbered(1);
  Receipt whole = Numbered(2);
  over.command.gpus.resize(most - 512, 'x');
  for (; wire::ToBytes(over).size() <= most; over.command.gpus += 'x')
    whole.command.gpus = over.command.gpus;
  ASSERT_EQ(wire::ToBytes(whole).size(), most);
  ASSERT_TRUE(Open().Accept("a", {over, whole}));
  EXPECT_EQ(Stored(2), whole);
  EXPECT_EQ(Stored(1).value_or(over).command.gpus, "");
}

}  // namespace
}  // namespace gpuward::server
