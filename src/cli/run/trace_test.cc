#include "cli/run/trace.h"

#include <gtest/gtest.h>

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;

TEST(Trace, ALongRunKeepsItsTimeAndItsPeakInFewPoints) {
  constexpr int kSeconds = 20'000;
  Trace trace;
  for (int second = 0; second < kSeconds; ++second) {
    Slice slice;
    slice.start = WallTime(1000h) + second * 1s;
    slice.end = slice.start + 1s;
    slice.Set(Metric::kPower, second == 777 ? 500 : 100);
    trace.Add("GPU-1", slice);
  }
  const std::vector<Series> series = trace.SeriesOf({.accounts = {{"GPU-1"}, {"GPU-2"}}});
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
