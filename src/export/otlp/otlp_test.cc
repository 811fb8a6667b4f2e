#include <set>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "export/otlp/requests.h"
#include "export/otlp/retry_queue.h"
#include "model/catalogue/catalogue.h"

namespace gpuward::exporter::otlp {
namespace {

using namespace std::chrono_literals;
using enum Outcome::Kind;
using testing::AllOf;
using testing::Ge;
using testing::Le;

constexpr WallTime kNoon{12h};

std::chrono::nanoseconds Answer(RetryQueue& queue, const Outcome& outcome) {
  EXPECT_NE(queue.Start(), nullptr);
  return queue.Finish(outcome);
}

TEST(RetryQueue, WaitsDoubleUpToHalfAMinuteWithJitterAndWarnsAtTheThirdFailure) {
  RetryQueue queue(OtlpSignal::kMetrics);
  queue.Add({"a", 1});
  std::set<std::chrono::nanoseconds> waits;
  for (int failures = 1; failures <= 100; ++failures) {
    const std::chrono::nanoseconds most = failures <= 5 ? 1s * (1 << (failures - 1)) : 30s;
    EXPECT_THAT(*waits.insert(Answer(queue, {kRetry, "away"})).first,
                AllOf(Ge(most / 2), Le(most)));
    EXPECT_EQ(queue.Warning(), failures < 3 ? "" : "away");
  }
  EXPECT_GT(waits.size(), 50U);
  EXPECT_EQ(Answer(queue, {}), 0s);
  EXPECT_EQ(queue.Warning(), "");
  queue.Add({"b", 1});
  EXPECT_LE(Answer(queue, {kRetry, "away"}), 1s);
}

TEST(RetryQueue, ObeysRetryAfterForUpToAnHour) {
  RetryQueue queue(OtlpSignal::kMetrics);
  queue.Add({"a", 1});
  EXPECT_THAT(Answer(queue, {kRetry, "busy", "", 0, 120s}), AllOf(Ge(120s), Le(121s)));
  EXPECT_THAT(Answer(queue, {kRetry, "busy", "", 0, std::chrono::seconds::max()}),
              AllOf(Ge(1h), Le(3601s)));
  EXPECT_GT(Answer(queue, {kRetry, "busy", "", 0, -5s}), 0s);
}

TEST(RetryQueue, JoinsWaitingLogsButRepeatsARequestUnchanged) {
  RetryQueue queue(OtlpSignal::kLogs);
  queue.Add({"a", 1});
  Answer(queue, {kRetry, "away"});
  queue.Add({"b", 1});
  queue.Add({"c", 1});
  EXPECT_EQ(*queue.Start(), "a");
  EXPECT_EQ(queue.Start(), nullptr);
  queue.Finish({});
  EXPECT_EQ(*queue.Start(), "bc");
  queue.Finish({kAccepted, "rejected", "", 99});
  EXPECT_EQ(queue.Status().sent_items, 1);
  EXPECT_EQ(queue.Status().dropped_items, 2);
  EXPECT_EQ(queue.Status().pending_items, 0);
}

TEST(RetryQueue, DropsTheOldestExceptTheRequestUnderWay) {
  RetryQueue queue(OtlpSignal::kMetrics);
  const auto add = [&](char c) { queue.Add({std::string(RetryQueue::kMaxBytes / 4, c), 10}); };
  add('a');
  queue.Start();
  for (const char c : {'b', 'c', 'd', 'e'}) add(c);
  EXPECT_EQ(queue.Status().dropped_items, 10);
  queue.Finish({kRetry, "away"});
  add('f');
  EXPECT_EQ(queue.Start()->front(), 'c');
  EXPECT_EQ(queue.Status().pending_items, 40);
}

TEST(Outcome, RetriesOnlyFourStatuses) {
  std::vector<long> retried;
  for (long status = 200; status < 600; ++status) {
    const Outcome outcome = OutcomeOf({status, "application/x-protobuf", "\xff"}, "");
    if (outcome.kind == kRetry) retried.push_back(status);
    EXPECT_EQ(outcome.kind == kAccepted, status < 300);
  }
  EXPECT_THAT(retried, testing::ElementsAre(429, 502, 503, 504));
}

TEST(Outcome, KeepsTheReceiversMessageUnlessItCouldRepeatAHeader) {
  const auto remark = [](long status, const std::string& message) {
    const std::string body = grpc::WritePair("", message);
    return OutcomeOf({status, "application/x-protobuf", body}, "Key: Bearer abcdefgh1234\n").remark;
  };
  EXPECT_EQ(remark(400, "no such key"), "no such key");
  EXPECT_THAT(remark(400, "the key ...GH1234 is bad"), testing::HasSubstr("withheld"));
  EXPECT_EQ(remark(401, "user:password is wrong"), "");
  EXPECT_EQ(remark(400, std::string(999, 'x')).size(), 256U);
}

TEST(SumTracker, StartsAgainAfterAFallOrWhenTheClockIsSetBack) {
  SumTracker sums;
  const auto add = [&](double total, std::chrono::seconds at) {
    return sums.AddTotal("a", total, kNoon + at, Temporality::kCumulative);
  };
  EXPECT_EQ(add(7, 0s), SumPoint(kNoon, 7));
  EXPECT_EQ(add(9, 10s), SumPoint(kNoon, 9));
  EXPECT_EQ(add(2, 20s), SumPoint(kNoon + 10s, 2));
  EXPECT_EQ(add(3, -60s), SumPoint(kNoon - 60s, 3));
  sums.FinishPush(kNoon + 4h);
  EXPECT_EQ(add(4, 4h), SumPoint(kNoon + 4h, 4));
}

TEST(SumTracker, ADeltaNeedsAnEarlierTotal) {
  SumTracker sums;
  constexpr Temporality kDelta = Temporality::kDelta;
  EXPECT_EQ(sums.AddTotal("a", 7, kNoon, kDelta), std::nullopt);
  EXPECT_EQ(sums.AddTotal("a", 9, kNoon + 10s, kDelta), SumPoint(kNoon, 2));
  EXPECT_EQ(sums.AddTotal("a", 1, kNoon + 20s, kDelta), SumPoint(kNoon + 10s, 1));
}

TEST(SumTracker, ACounterThatStartsAtZeroIsADeltaOnlyIfItAppearsAfterTheFirstPush) {
  SumTracker sums;
  constexpr Temporality kDelta = Temporality::kDelta;
  constexpr WallTime kBoot = kNoon - 1h;
  EXPECT_EQ(sums.AddTotal("old", 5, kNoon, kDelta, kBoot), std::nullopt);
  sums.FinishPush(kNoon);
  EXPECT_EQ(sums.AddTotal("old", 5, kNoon + 10s, kDelta, kBoot), SumPoint(kNoon, 0));
  EXPECT_EQ(sums.AddTotal("new", 1, kNoon + 10s, kDelta, kBoot), SumPoint(kNoon, 1));
}

TEST(EncodeMetrics, EveryRowOfTheCatalogueHasItsOwnNameAndItsConventionsName) {
  Node node{.name = "gpu01", .time = kNoon, .gpus = {Gpu()}};
  for (const MetricInfo& row : Catalogue()) node.gpus[0].sample.readings[row.id] = 1;
  SumTracker sums;
  const Batch batch = EncodeMetrics(node, {}, {}, {}, sums);
  const std::string scope = grpc::ReadString(grpc::ReadString(batch.body, 1), 2);
  std::set<std::string> names;
  for (const std::string_view metric : grpc::ReadFields(scope, kRecordField))
    EXPECT_TRUE(names.insert(grpc::ReadString(metric, 1)).second) << grpc::ReadString(metric, 1);
  EXPECT_GT(names.size(), kMetricCount);
  for (const MetricInfo& row : Catalogue())
    EXPECT_TRUE(row.otel.name.empty() || names.contains(std::string(row.otel.name))) << row.key;
}

}  // namespace
}  // namespace gpuward::exporter::otlp
