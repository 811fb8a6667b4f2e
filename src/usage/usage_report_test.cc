#include "usage/usage_report.h"

#include <numeric>

#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward {
namespace {

using namespace std::chrono_literals;

TEST(UsageReport, AFigureThatWasNeverMeasuredIsMissingAndNotZero) {
  UsageReportBuilder builder({0, 1, {UsageKey::kUser}}, {});
  builder.Add({0, "a", UsageKind::kUsed, "ada", "", "", "", ToThousandths({.gpu_seconds = 7200})});
  const UsageRow row = std::move(builder).Finish().value().rows.at(0);
  EXPECT_EQ(row.GpuHours(), 2);
  EXPECT_EQ(row.Coverage(), 0);
  for (const auto figure :
       {row.IdleGpuHours(), row.MeanUtilization(), row.MeanSmActivity(), row.Energy(), row.cost})
    EXPECT_EQ(figure, std::nullopt);
}

TEST(UsageReport, OwnersWhoseNamesRunTogetherStayApart) {
  UsageReportBuilder builder({0, 1, {UsageKey::kUser, UsageKey::kAccount}}, {});
  builder.Add({0, "", UsageKind::kUsed, "ab", "c", "", "", {1000}});
  builder.Add({0, "", UsageKind::kUsed, "a", "bc", "", "", {2000}});
  EXPECT_EQ(std::move(builder).Finish().value().rows.at(1).keys,
            (std::vector<std::string>{"ab", "c"}));
}

TEST(UsageReport, APriceFitsOnlyWholeWordsOfAModelsName) {
  const auto cost_of = [](std::string_view model) {
    UsageReportBuilder builder({0, 1, {}},
                               {.gpu_hour = {{"", 1}, {"l4", 2}, {"h20", 3}, {"a100", 4}}});
    builder.Add({0, "", UsageKind::kUsed, "", "", "", model, ToThousandths({.gpu_seconds = 3600})});
    return std::move(builder).Finish().value().total.cost;
  };
  EXPECT_EQ(cost_of("NVIDIA L4"), 2);
  EXPECT_EQ(cost_of("NVIDIA L40S"), 1);
  EXPECT_EQ(cost_of("NVIDIA H200"), 1);
  EXPECT_EQ(cost_of("NVIDIA GH20"), 1);
  EXPECT_EQ(cost_of("NVIDIA A100-SXM4-80GB"), 4);
}

TEST(UsageReport, AReportWithTooManyRowsIsRefused) {
  UsageReportBuilder builder({0, 1, {UsageKey::kUser}}, {});
  for (std::size_t row = 0; row < Limit("Rows in a report of usage"); ++row)
    builder.Add({0, "", UsageKind::kUsed, std::to_string(row), "", "", "", {1}});
  EXPECT_TRUE(builder.CheckSize());
  builder.Add({0, "", UsageKind::kUsed, "one more", "", "", "", {1}});
  EXPECT_EQ(std::move(builder).Finish().error().code, ErrorCode::kTooManyRows);
}

TEST(Timeline, ALongJobKeepsItsShapeAndItsTimeInFewPoints) {
  Timeline timeline;
  constexpr int kMinutes = 7 * 24 * 60;
  for (int minute = 0; minute < kMinutes; ++minute) {
    Interval interval;
    interval.end = interval.start + 1min;
    interval.Set(Metric::kUtilization, minute < kMinutes / 2 ? 1 : 0);
    interval.Set(Metric::kMemoryUsed, minute == 5 ? 9 : 1);
    timeline.Add(60.0 * minute, interval);
  }
  ASSERT_TRUE(timeline.IsConsistent());
  EXPECT_GT(timeline.seconds.size(), Timeline::kMaxPoints / 2);
  EXPECT_EQ(std::reduce(timeline.seconds.begin(), timeline.seconds.end()), 60 * kMinutes);
  EXPECT_EQ(timeline.utilization.front(), 1);
  EXPECT_EQ(timeline.utilization.back(), 0);
  EXPECT_EQ(timeline.peak_memory_bytes.front(), 9);
  EXPECT_TRUE(std::isnan(timeline.sm_active.front()));
}

}  // namespace
}  // namespace gpuward
