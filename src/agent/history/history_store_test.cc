#include "agent/history/history_store.h"

#include <filesystem>
#include <random>

#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

/// Simulates days of history of a GPU that draws 100 W.
class HistoryStoreTest : public testing::Test {
 protected:
  HistoryStoreTest() {
    EXPECT_NE(mkdtemp(directory.data()), nullptr);
    node.time = WallTime(1'798'171'823s);
    node.max_age = 1h;
    node.gpus.push_back({.index = 0, .identity = {"GPU-1"}});
    node.gpus[0].sample.readings[Metric::kPower] = 100;
    Restart();
  }
  ~HistoryStoreTest() override { std::filesystem::remove_all(directory); }

  void Restart() {
    if (history_store) Save();
    history_store.emplace(directory + "/test.db");
    history_store->Load();
    history = {};
    summaries = {};
    builder = IntervalBuilder();
    RunFor(0s);
  }

  void Save() {
    history_store->Save({.summaries = summaries.TakeChanged(history)}, max_bytes, node.time);
    ASSERT_EQ(history_store->StoreError(), "");
  }

  void RunFor(std::chrono::seconds span, std::chrono::seconds round = 7min) {
    for (int rounds = 1;; ++rounds) {
      node.gpus[0].sample.read_at = node.taken_at;
      const std::vector<DeviceInterval> intervals = builder.BuildIntervals(node);
      history.Annotate(node, intervals);
      summaries.Add(intervals, history.Era());
      if (rounds % 50 == 0) Save();
      if (span == 0s) break;
      const auto step = std::min(span, round);
      span -= step;
      node.time += step;
      node.taken_at += step;
    }
    Save();
  }

  UsageSummary Between(WallTime from, WallTime to) {
    HistoryRange history_range(node, std::vector<Selector>(1), {}, {from, to});
    history_range.AddRecent(history);
    history_store->Complete(history_range);
    return history_range.AsSummary();
  }

  double Energy(WallTime from = {}, WallTime to = WallTime(7'000'000'000s)) {
    return Between(from, to).accounts.at(0).usage.totals[UsageTotal::kEnergy].value_or(0);
  }

  /// Checks for random spans that the energy matches exactly the time that the answer states.
  void ExpectAnySpanToAddUp(WallTime start, std::chrono::seconds max_widening) {
    std::mt19937 random(1);
    const auto length = duration_cast<std::chrono::seconds>(node.time - start).count();
    for (int trial = 0; trial < 200; ++trial) {
      const WallTime from =
          node.time - std::chrono::seconds(1 + random() % (trial % 2 == 0 ? length : 3000));
      const WallTime to = from + std::chrono::seconds(1 + random() % ((node.time - from) / 1s));
      const UsageSummary summary = Between(from, to);
      ASSERT_NEAR(summary.accounts.at(0).usage.totals[UsageTotal::kEnergy].value(),
                  100 * summary.seconds, 0.01)
          << trial;
      ASSERT_LT(std::max(from - summary.start, summary.end - to), max_widening) << trial;
    }
  }

  std::string directory = std::filesystem::temp_directory_path() / "gpuward-test-XXXXXX";
  std::int64_t max_bytes = 1 << 30;
  Node node;
  IntervalBuilder builder;
  RecentHistory history;
  SummaryBuilder summaries;
  std::optional<HistoryStore> history_store;
};

TEST_F(HistoryStoreTest, SummariesAndRecentIntervalsAddUpAcrossRestarts) {
  const WallTime start = node.time;
  RunFor(50h + 17s);
  Restart();
  RunFor(25h);
  Restart();
  RunFor(30min, 7s);
  ExpectAnySpanToAddUp(start, 1min);
  EXPECT_EQ(Energy(node.time - 10s), 1000);
}

TEST_F(HistoryStoreTest, TheSizeLimitDeletesMinutesFirstAndChangesNoTotal) {
  max_bytes = 1'500'000;
  const WallTime start = node.time;
  RunFor(100h);
  EXPECT_LT(std::filesystem::file_size(directory + "/test.db") +
                std::filesystem::file_size(directory + "/test.db-wal"),
            max_bytes);
  EXPECT_NEAR(Energy(), 100 * 100 * 3600, 0.01);
  EXPECT_GT(start + 2h + 20min - Between(start + 2h + 20min, node.time).start, 1min);
  ExpectAnySpanToAddUp(start, 1h);
}

TEST_F(HistoryStoreTest, ThirtyDaysAreKeptAndNoMore) {
  const auto visit = [&] {
    node.time += 23h;
    node.taken_at += 23h;
    RunFor(1h, 30min);
  };
  for (int day = 0; day < 40; ++day) visit();
  EXPECT_NEAR(Energy(), 31 * 100 * 3600, 0.01);
}

TEST_F(HistoryStoreTest, SettingTheClockLosesNothingAndCountsNothingTwice) {
  double seconds = 0;
  for (const std::chrono::hours step : {0h, -1h, 24h * 4000, -24h * 4000, 3h}) {
    node.time += step;
    RunFor(2h);
    seconds += 7200;
    EXPECT_NEAR(Energy(), 100 * seconds, 0.01) << step.count();
  }
}

TEST(HistoryStore, TheOldestUnstoredRecordsAreDroppedAtTheLimit) {
  const auto limit = static_cast<std::int64_t>(Limit("Records that cannot be stored"));
  HistoryStore history_store("");
  for (std::int64_t id = 1; id <= limit + 1; ++id) {
    history_store.Save({.jobs = {{.serial = id, .run = 1}}, .events = {{.id = id}}}, 0, {});
    if (id < limit) continue;
    const std::int64_t oldest = id - limit + 1;
    EXPECT_EQ(history_store.Events({.limit = 1 << 20}).front().id, oldest);
    EXPECT_EQ(history_store.Jobs({.query = {.limit = 1 << 20}}, {}).back().serial, oldest);
  }
}

TEST_F(HistoryStoreTest, DiagnosticRunsMakeRoomButBaselinesAndUnfinishedRunsStay) {
  const auto save = [&](const std::string& id, std::optional<WallTime> ended_at) {
    const DeviceDiagnosis device{
        .uuid = "GPU-1", .gpu_uuid = "GPU-1", .name = std::string(100'000, 'x')};
    history_store->Save(
        {.diag_run = DiagReport{.id = id, .ended_at = ended_at, .devices = {device}}}, 2 << 20,
        node.time);
  };
  const wire::SpeedBaselines baselines{{"GPU-1", {{.uuid = "GPU-1"}}}};
  history_store->Save({.speed_baselines = baselines}, max_bytes, node.time);
  save("unfinished", {});
  for (int run = 0; run < 30; ++run) save(std::to_string(run), node.time);

  history_store.emplace(directory + "/test.db");
  const HistoryStore::Stored stored = history_store->Load();
  EXPECT_EQ(stored.speed_baselines, baselines);
  ASSERT_EQ(stored.unfinished_diag_runs.size(), 1);
  const std::vector<DiagReport> runs = history_store->DiagRuns({});
  EXPECT_LT(runs.size(), 11);
  EXPECT_EQ(runs.front().id, "unfinished");
  EXPECT_EQ(runs.back().id, "29");
}

TEST_F(HistoryStoreTest, QuickPassesDoNotPushOutAFailedRun) {
  for (int run = 0; run < 30; ++run) {
    const DeviceDiagnosis device{
        .uuid = "GPU-1",
        .name = std::string(100'000, 'x'),
        .tests = {{DiagTest::kMemory, run == 0 ? Verdict::kFail : Verdict::kPass}}};
    history_store->Save(
        {.diag_run =
             DiagReport{.id = std::to_string(run), .ended_at = node.time, .devices = {device}}},
        2 << 20, node.time);
  }
  EXPECT_TRUE(history_store->FindDiagRun("0"));
  EXPECT_FALSE(history_store->FindDiagRun("1"));
  EXPECT_TRUE(history_store->FindDiagRun("29"));
}

TEST(HistoryStore, ADiagnosticRunThatCannotBeWrittenIsFoundInMemory) {
  HistoryStore history_store("");
  for (int run = 0; run < 30; ++run) {
    history_store.Save({.diag_run = DiagReport{.id = std::to_string(run), .devices = {{"GPU-1"}}}},
                       0, {});
  }
  EXPECT_TRUE(history_store.FindDiagRun("29"));
  EXPECT_EQ(history_store.DiagRuns({}).size(), 20);
}

}  // namespace
}  // namespace gpuward::agent
