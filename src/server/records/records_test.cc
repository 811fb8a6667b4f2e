#include "wire/records/records.h"

#include <filesystem>
#include <random>

#include <gtest/gtest.h>

#include "server/records/job_records.h"
#include "server/records/node_records.h"
#include "server/records/record_expiry.h"
#include "server/records/usage_records.h"
#include "stated.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;
using wire::EncodedRecord;
using wire::RecordKind;

constexpr Day kToday = 20'000;

EncodedRecord JobRecord(std::int64_t serial, std::string id, WallTime start,
                        std::string cluster = "") {
  const Job job{.serial = serial,
                .kind = JobKind::kSlurm,
                .id = std::move(id),
                .run = 1,
                .state = JobState::kStopped,
                .summary = {start, start + 1h, 3600, {{.gpu_uuid = "GPU-0"}}},
                .labels = {.cluster = std::move(cluster)}};
  return {std::to_underlying(RecordKind::kJob), wire::Encode(job)};
}

EncodedRecord UsageRecord(std::int64_t id, Day day, double gpu_seconds, std::string user = "ada") {
  return {
      std::to_underlying(RecordKind::kDailyUsage),
      wire::Encode(DailyUsage{id, day, {.user = std::move(user)}, {.gpu_seconds = gpu_seconds}})};
}

EncodedRecord EventRecord(std::int64_t id, WallTime time) {
  return {std::to_underlying(RecordKind::kEvent),
          wire::Encode(Event{.id = id, .reason = {"code", "", "", time}})};
}

class RecordsTest : public testing::Test {
 protected:
  ~RecordsTest() override { std::filesystem::remove_all(directory); }

  static std::string NewDirectory() {
    std::string path = std::filesystem::temp_directory_path() / "gpuward-test-XXXXXX";
    EXPECT_NE(mkdtemp(path.data()), nullptr);
    return path;
  }

  /// Returns the position that the node's log has reached.
  std::int64_t Store(const std::string& node, wire::RecordBatch batch) {
    return StoreBatches(sql, std::array{NodeBatch{node, std::move(batch)}}, now).value().at(0);
  }

  void Append(const std::string& node, std::vector<EncodedRecord> records) {
    const std::int64_t after = Store(node, {"log", -1, -1});
    EXPECT_EQ(Store(node, {"log", after, after + 1, std::move(records)}), after + 1);
  }

  std::vector<JobOverview> Jobs() {
    return ListJobs(sql, {.limit = 10'000}, {}, NoneHasLeft).value();
  }
  static bool NoneHasLeft(std::string_view /*node*/) { return false; }

  UsageReport Report(UsageKey key) {
    const UsageQuery query{0, 2 * kToday, {key}};
    UsageReportBuilder builder(query, {});
    EXPECT_TRUE(AddStoredUsage(sql, query, ReadRecordLogs(sql).value(), true, builder));
    return std::move(builder).Finish().value();
  }

  void Expire(const RecordLimits& limits) {
    while (DeleteSomeOldRecords(sql, limits, now).value()) {
    }
  }

  std::string directory = NewDirectory();
  RecordConnection connection{directory + "/fleet.db", false};
  store::SqlConnection& sql = *connection.Get().value();
  WallTime now = StartOf(kToday) + 12h;
};

TEST_F(RecordsTest, BatchesThatComeLateTwiceOrOutOfOrderAreEachStoredOnce) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must be repeatable.
  constexpr std::int64_t kBatches = 40;
  for (std::int64_t reached = 0; reached < kBatches;) {
    const std::int64_t after =
        std::clamp<std::int64_t>(reached - 3 + static_cast<int>(random() % 6), 0, kBatches - 1);
    // The same entry grows from batch to batch, and its user changes as the privacy setting does.
    reached = Store(
        "a",
        {"log",
         after,
         after + 1,
         {JobRecord(after, std::to_string(after), now),
          UsageRecord(1, kToday, static_cast<double>(after + 1), after % 2 == 0 ? "" : "ada")}});
  }
  EXPECT_EQ(Jobs().size(), kBatches);
  const UsageReport by_user = Report(UsageKey::kUser);
  ASSERT_EQ(by_user.rows.size(), 1);
  EXPECT_EQ(by_user.rows[0].keys[0], "ada");
  EXPECT_EQ(by_user.total.used.gpu_seconds, kBatches);
  EXPECT_EQ(Report(UsageKey::kNode).total.used.gpu_seconds, kBatches);
}

TEST_F(RecordsTest, PartsAreOfOneJobOnlyIfTheirClusterAndTheirTimeAgree) {
  Append("a", {JobRecord(1, "42", now)});
  Append("b", {JobRecord(1, "42", now + 5min), JobRecord(2, "42", now - 100h)});
  Append("c", {JobRecord(1, "42", now + 1s, "other")});
  std::vector<std::vector<std::string>> nodes;
  for (const JobOverview& job : Jobs()) nodes.push_back(job.nodes);
  EXPECT_EQ(nodes, (std::vector<std::vector<std::string>>{{"c"}, {"a", "b"}, {"b"}}));
  EXPECT_EQ(Jobs().at(1).gpu_hours, 2);
}

TEST_F(RecordsTest, PagesOfManyNodesJobsAreTheSameAsOfFewNodes) {
  for (int node = 0; node < 30; ++node)
    Append(fmt::format("n{}", node), {JobRecord(1, std::to_string(node), now - 2h + node * 1s)});
  NodeNames nodes = NodeNames::value_type{"n3", "n7", "n8", "n20", "n29"};
  const auto second_page = [&] {
    std::string ids;
    const auto jobs = ListJobs(sql, {.offset = 2, .limit = 2}, nodes, NoneHasLeft).value();
    for (const JobOverview& job : jobs) ids += job.id + ' ';
    return ids;
  };
  EXPECT_EQ(second_page(), "8 7 ");
  for (int node = 100; node < 1000; ++node) nodes->insert(fmt::format("n{}", node));
  EXPECT_EQ(second_page(), "8 7 ");
}

TEST_F(RecordsTest, AUsersManualJobsPushOutOnlyTheirOwn) {
  const auto limit = static_cast<std::int64_t>(Limit("A user's manual jobs on the server"));
  std::vector<EncodedRecord> records;
  for (std::int64_t serial = 0; serial <= limit + 1; ++serial) {
    const Job job{.serial = serial,
                  .id = std::to_string(serial),
                  .uid = 7,
                  .user = serial == 0 ? "grace" : "ada",
                  .summary = {now + serial * 1s, now + serial * 1s}};
    records.push_back({std::to_underlying(RecordKind::kJob), wire::Encode(job)});
  }
  Append("a", std::move(records));
  const std::vector<JobOverview> jobs = Jobs();
  ASSERT_EQ(jobs.size(), limit + 1);
  EXPECT_EQ(jobs[limit].user, "grace");
  EXPECT_EQ(jobs[limit - 1].id, "2");
}

TEST_F(RecordsTest, ADamagedOrUnknownRecordDoesNotHoldUpTheOthers) {
  Append("a", {{0, "damaged"},
               {200, "from a later release"},
               UsageRecord(1, kToday, NAN),
               UsageRecord(2, kToday, -5),
               UsageRecord(3, kToday + 1000, 5),
               JobRecord(1, "1", now)});
  EXPECT_EQ(Jobs().size(), 1);
  EXPECT_EQ(Report(UsageKey::kDay).total.used.gpu_seconds, 0);
}

TEST_F(RecordsTest, RecordsAreKeptFor400DaysEvenIfTheServersClockJumpsAhead) {
  for (const Day age : {401, 400, 0}) {
    const WallTime time = StartOf(kToday - age) + 1h;
    Append("a", {JobRecord(age, std::to_string(age), time), UsageRecord(age, kToday - age, 1),
                 EventRecord(1000 - age, time)});
  }
  for (const auto jump : {0h, 5000 * 24h}) {
    now += jump;
    Expire({});
    EXPECT_EQ(Jobs().size(), 2);
    EXPECT_EQ(Jobs().back().id, "400");
    EXPECT_EQ(Report(UsageKey::kDay).rows.size(), 2);
    EXPECT_EQ(ReadEvents(sql, {"a"}, {}, 10).value().size(), 2);
  }
}

TEST_F(RecordsTest, UnderTheSizeCapTheOldestDetailsGoFirstAndTheUsageLast) {
  constexpr std::int64_t kMaxBytes = 1 << 20;
  for (int hour = 3000; hour >= 0; --hour) {
    const WallTime time = now - hour * 1h;
    Append("a", {JobRecord(hour, std::to_string(hour), time), EventRecord(5000 - hour, time),
                 UsageRecord(1, DayOf(time), 1)});
    Expire({.max_bytes = kMaxBytes});
  }
  const std::vector<JobOverview> jobs = Jobs();
  EXPECT_GT(jobs.size(), 300);
  EXPECT_EQ(jobs.back().id, std::to_string(jobs.size() - 1));
  EXPECT_NEAR(static_cast<double>(ReadEvents(sql, {"a"}, {}, 5000).value().size()),
              static_cast<double>(jobs.size()), 2);
  EXPECT_EQ(Report(UsageKey::kDay).rows.size(), 3000 / 24 + 1);
  EXPECT_LE(sql.Integer("PRAGMA page_count").value() * sql.Integer("PRAGMA page_size").value(),
            kMaxBytes);

  Expire({.max_bytes = 10'000});
  EXPECT_TRUE(Jobs().empty());
  EXPECT_EQ(Report(UsageKey::kDay).rows.back().keys[0], FormatDay(kToday));
  EXPECT_LT(Report(UsageKey::kDay).rows.size(), 30);
}

}  // namespace
}  // namespace gpuward::server
