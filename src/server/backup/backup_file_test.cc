#include "server/backup/backup_file.h"

#include <fcntl.h>

#include <filesystem>

#include <gtest/gtest.h>

#include "base/system/file.h"
#include "server/backup/server_database.h"
#include "server/backup/table_loader.h"
#include "store/sqlite.h"

namespace gpuward::server::backup {
namespace {

using namespace std::chrono_literals;

constexpr std::array<std::string_view, 2> kMigrations{
    "CREATE TABLE cards (id BIGINT PRIMARY KEY, name TEXT NOT NULL, data BYTEA NOT NULL);"
    "CREATE INDEX cards_by_name ON cards (name); INSERT INTO cards VALUES (0, 'first', x'')",
    "ALTER TABLE cards ADD COLUMN twice BIGINT NOT NULL DEFAULT 0; UPDATE cards SET twice = 2 * "
    "id"};
constexpr std::array kOldRelease{store::SqlSchema{1, std::span(kMigrations).first(1)}};
constexpr std::array kNewRelease{store::SqlSchema{1, kMigrations}};

class BackupFileTest : public testing::Test, public FleetSource {
 protected:
  BackupFileTest() {
    EXPECT_NE(mkdtemp(directory.data()), nullptr);
    EXPECT_TRUE(database->Script(std::string(kMigrations[0])));
  }
  ~BackupFileTest() override { std::filesystem::remove_all(directory); }

  Result<> Read(store::SqlSchema schema, const SourceVisitor& visit) override {
    return visit(TablesOf(*database, SqlDialect::kSqlite, schema.migrations.size()));
  }

  std::string BackUp(std::span<const store::SqlSchema> release) {
    std::string bytes;
    EXPECT_TRUE(WriteBackup(*this, release, WallTime(1000h), [&](std::string_view piece) {
      bytes += piece;
      return Result<>();
    }));
    return bytes;
  }

  Result<OpenedBackup> OpenBytes(std::string_view bytes,
                                 std::span<const store::SqlSchema> release) const {
    const std::string path = directory + "/backup";
    std::filesystem::remove(path);
    TRY(WriteAll(TRY(Open(path, O_WRONLY | O_CREAT)).Get(), bytes));
    return OpenBackup(path, release);
  }

  std::unique_ptr<store::SqlConnection> Restore(std::string_view bytes,
                                                std::span<const store::SqlSchema> release) const {
    std::unique_ptr<store::SqlConnection> restored;
    EXPECT_TRUE(
        OpenBytes(bytes, release).value().source->Read(release[0], [&](const TableSource& tables) {
          restored = LoadTemporary(release[0], tables).value();
          return Result<>();
        }));
    return restored;
  }

  std::string directory = std::filesystem::temp_directory_path() / "gpuward-test-XXXXXX";
  std::unique_ptr<store::SqlConnection> database = store::SqliteDatabase::OpenTemporary().value();
};

TEST_F(BackupFileTest, EveryValueAndIndexSurvivesInATableOfManyBlocks) {
  ASSERT_TRUE(database->Script(
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3001) "
      "INSERT INTO cards SELECT i, 'é' || i, randomblob(i % 700 + 1) FROM n"));
  for (const std::int64_t id : {INT64_MIN, std::int64_t{-1}, INT64_MAX})
    ASSERT_TRUE(database->Run("INSERT INTO cards VALUES (?1, '', x'00ff00')", {id}));
  const auto dump = [](store::SqlConnection& sql) {
    std::vector<std::string> rows;
    EXPECT_TRUE(
        sql.Run("SELECT quote(id) || quote(name) || quote(data) FROM cards UNION ALL "
                "SELECT name FROM sqlite_master ORDER BY 1",
                {}, [&](const store::SqlRow& row) { rows.emplace_back(row.Bytes(0)); }));
    return rows;
  };
  EXPECT_EQ(dump(*Restore(BackUp(kOldRelease), kOldRelease)), dump(*database));
}

TEST_F(BackupFileTest, AnOlderBackupGoesThroughTheMigrations) {
  ASSERT_TRUE(database->Script("INSERT INTO cards VALUES (21, 'a', x'')"));
  EXPECT_EQ(Restore(BackUp(kOldRelease), kNewRelease)->Integer("SELECT sum(twice) FROM cards"), 42);
}

TEST_F(BackupFileTest, ALaterVersionAnUnknownSchemaAndALaterFramingAreRefused) {
  ASSERT_TRUE(database->Script(std::string(kMigrations[1])));
  std::string bytes = BackUp(kNewRelease);
  EXPECT_EQ(OpenBytes(bytes, kNewRelease).value().made_at, WallTime(1000h));
  EXPECT_TRUE(OpenBytes(bytes, kOldRelease).error().message.contains("later release"));
  EXPECT_TRUE(OpenBytes(bytes, {}).error().message.contains("later release"));
  bytes[bytes.find('1')] = '2';
  EXPECT_TRUE(OpenBytes(bytes, kNewRelease).error().message.contains("later release"));
}

TEST_F(BackupFileTest, AnyChangedByteAndAnyOtherLengthIsRefused) {
  const std::string bytes = BackUp(kOldRelease);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    std::string changed = bytes;
    changed[i] ^= 0x10;
    EXPECT_FALSE(OpenBytes(changed, kOldRelease)) << i;
    EXPECT_FALSE(OpenBytes(bytes.substr(0, i), kOldRelease)) << i;
  }
  EXPECT_FALSE(OpenBytes(bytes + "x", kOldRelease));
}

TEST(SchemaLayoutTest, ABackupCanHoldEveryColumnOfEveryVersionOfTheServersSchemas) {
  for (const store::SqlSchema schema : ServerSchemas()) {
    for (std::size_t version = 1; version <= schema.migrations.size(); ++version) {
      const Result<SchemaLayout> layout = LayoutOf(schema, version);
      EXPECT_TRUE(layout) << layout.error().message;
    }
  }
}

TEST(SchemaLayoutTest, AColumnThatABackupWouldChangeIsRefused) {
  for (const std::string_view script :
       {"CREATE TABLE t (c TEXT)", "CREATE TABLE t (c REAL NOT NULL)"})
    EXPECT_TRUE(LayoutOf({1, {&script, 1}}, 1).error().message.contains("t.c"));
}

}  // namespace
}  // namespace gpuward::server::backup
