#include "cli/commands/run/series_recorder.h"

#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;

std::vector<UsageSeries> SeriesOver(int seconds) {
  SeriesRecorder recorder;
  for (int second = 0; second < seconds; ++second) {
    Interval interval;
    interval.start = WallTime(1000h) + second * 1s;
    interval.end = interval.start + 1s;
    interval.Set(Metric::kPower, second == 777 ? 500 : 100);
    recorder.Add("GPU-1", interval);
  }
  return recorder.SeriesOf({.accounts = {{"GPU-1"}, {"GPU-2"}}});
}

TEST(SeriesRecorder, PointsAreMergedOnlyOverTheLimit) {
  const auto limit = static_cast<int>(Limit("Points in a `run` report"));
  EXPECT_EQ(SeriesOver(limit).at(0).points.size(), limit);
  EXPECT_LT(SeriesOver(limit + 1).at(0).points.size(), limit);
}

TEST(SeriesRecorder, ALongRunKeepsItsTimeAndItsPeakInFewPoints) {
  constexpr int kSeconds = 20'000;
  const std::vector<UsageSeries> series = SeriesOver(kSeconds);
  ASSERT_EQ(series.size(), 1);
  EXPECT_GE(series[0].points.size(), 200);
  EXPECT_LE(series[0].points.size(), 600);
  Usage all;
  for (const Usage& point : series[0].points) all.Add(point);
  EXPECT_EQ(all.seconds, kSeconds);
  EXPECT_EQ(all[Metric::kPower].max, 500);
}

}  // namespace
}  // namespace gpuward::cli
