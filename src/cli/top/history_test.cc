#include "cli/top/history.h"

#include <gmock/gmock.h>

#include "base/time/timestamp.h"
#include "cli/top/history_document.h"

namespace gpuward::cli::top {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsNan;

WallTime At(std::chrono::milliseconds time) {
  return *ParseTimestamp("2026-12-25T10:00:00Z", {}) + time;
}

void Record(GraphHistory& history, std::chrono::seconds time, Reading watts) {
  Node node{.name = "n", .time = At(time), .taken_at = 1h + time, .max_age = 3s};
  Gpu& gpu = node.gpus.emplace_back(Gpu{.identity = {"a"}, .sample = {.read_at = node.taken_at}});
  gpu.sample.readings[Metric::kPower] = watts;
  history.Record(node);
}

/// Returns a value for each of `count` seconds. The final second starts at `last`.
std::vector<double> Watts(const GraphHistory& history, std::chrono::seconds last, int count) {
  return history.Resample("a", GraphMetric::kPower, At(last + 500ms), count * 1s, count);
}

TEST(GraphHistory, AReadingCoversTheTimeSinceTheOneBeforeAndHoldsUntilItIsOverdue) {
  GraphHistory history;
  Record(history, 0s, 10);
  Record(history, 2s, 20);
  Record(history, 2s, 99);
  EXPECT_THAT(Watts(history, 3s, 4), ElementsAre(20, 20, 20, 20));
  EXPECT_THAT(Watts(history, 5s, 5), ElementsAre(20, IsNan(), IsNan(), IsNan(), IsNan()));
}

TEST(GraphHistory, MissingReadingsAndSilencesAreGaps) {
  GraphHistory history;
  Record(history, 0s, 10);
  Record(history, 1s, 10);
  Record(history, 2s, Absent(Missing::kStale));
  Record(history, 3s, 0);
  Record(history, 7s, 30);
  EXPECT_THAT(Watts(history, 6s, 7), ElementsAre(10, IsNan(), 0, IsNan(), IsNan(), IsNan(), 30));
}

TEST(GraphHistory, GoesOnAfterTheClockIsSetBack) {
  GraphHistory history;
  Record(history, 600s, 10);
  Record(history, 0s, 20);
  Record(history, 1s, 20);
  EXPECT_THAT(Watts(history, 1s, 2), ElementsAre(20, 20));
}

TEST(GraphHistory, TheAgentsHistoryReplacesTheRecordedPointsThatItCovers) {
  const PointsByDevice tracks = *ParseHistory(R"({"gpus": [{"uuid": "a", "points": [
    {"start": "2026-12-25T10:00:00.000Z", "end": "2026-12-25T10:00:00.250Z",
     "metrics": {"power_watts": {"mean": 40}, "hotspot_temperature_celsius": {"mean": 70.5}}},
    {"start": "2026-12-25T10:00:00.250Z", "end": "2026-12-25T10:00:01.000Z",
     "metrics": {"power_watts": {"mean": 80}}},
    {"start": "2026-12-25T10:00:01.000Z", "end": "2026-12-25T10:00:02.000Z", "metrics": {}},
    {"start": "2026-12-25T10:00:02.000Z", "end": "2026-12-25T10:00:03.000Z",
     "metrics": {"power_watts": {"mean": 5}}}],
    "partitions": [{"uuid": "b", "points": []}]}]})");
  EXPECT_EQ(tracks.size(), 2);
  EXPECT_EQ(tracks.at("a")[0].values[static_cast<int>(GraphMetric::kTemperature)], 70.5);
  GraphHistory history;
  Record(history, 2s, 20);
  Record(history, 4s, 30);
  history.Merge(tracks);
  history.Merge(tracks);
  EXPECT_THAT(Watts(history, 3s, 4), ElementsAre(70, IsNan(), 5, 30));
}

TEST(GraphHistory, ADocumentOfAnotherShapeHasNoPoints) {
  EXPECT_FALSE(ParseHistory(R"({"gpus": [)"));
  EXPECT_FALSE(ParseHistory(R"({"gpus": [{"points": [1]}]})"));
  EXPECT_TRUE(ParseHistory(R"({"gpus": 3})")->empty());
}

}  // namespace
}  // namespace gpuward::cli::top
