#include "export/dcgm_event_window.h"

#include <gtest/gtest.h>

#include "model/catalogue/catalogue.h"

namespace gpuward::exporter {
namespace {

using namespace std::chrono_literals;
using enum DcgmEventWindow::Kind;
using Counts = std::map<int, std::uint64_t>;

class DcgmEventWindowTest : public testing::Test {
 protected:
  void Pass(std::chrono::seconds time) {
    for (; time > 0s; --time) {
      node.taken_at += 1s;
      window.Observe(node);
    }
  }

  Node node{.name = "gpu01", .ready = true, .gpus = {{.identity = {"a"}, .xids = {{13, 7}}}}};
  Gpu& gpu = node.gpus.front();
  DcgmEventWindow window;
};

TEST_F(DcgmEventWindowTest, AnXidCountsForFiveMinutesUnlessItCameBeforeTheStart) {
  Pass(1s);
  EXPECT_EQ(window.CountsOf(gpu, kXid), Counts{});
  gpu.xids = {{13, 9}};
  Pass(100s);
  gpu.xids = {{13, 10}, {48, 1}};
  Pass(200s);
  EXPECT_EQ(window.CountsOf(gpu, kXid), (Counts{{13, 3}, {48, 1}}));
  Pass(1s);
  EXPECT_EQ(window.CountsOf(gpu, kXid), (Counts{{13, 1}, {48, 1}}));
  Pass(100s);
  EXPECT_EQ(window.CountsOf(gpu, kXid), Counts{});
}

TEST_F(DcgmEventWindowTest, ALastingThrottleReasonIsInTenSamples) {
  for (const MetricInfo& metric : Catalogue()) gpu.sample.readings[metric.id] = 0;
  gpu.sample.readings[Metric::kThrottlePowerCap] = 1;
  Pass(1h);
  gpu.sample.readings[Metric::kThrottlePowerBrake] = 1;
  Pass(60s);
  EXPECT_EQ(window.CountsOf(gpu, kThrottleReason), (Counts{{2, 10}, {7, 2}}));
}

}  // namespace
}  // namespace gpuward::exporter
