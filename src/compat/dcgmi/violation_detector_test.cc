#include "compat/dcgmi/violation_detector.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "model/node.h"

namespace gpuward::compat::dcgmi {
namespace {

using namespace std::chrono_literals;
using enum PolicyCondition;
using testing::ElementsAre;
using testing::EndsWith;
using testing::IsEmpty;

class ViolationDetectorTest : public testing::Test {
 protected:
  std::vector<std::string> After(std::chrono::seconds time) {
    return detector.Check(gpu, conditions, now += time);
  }

  Gpu gpu;
  Readings& readings = gpu.sample.readings;
  PolicyConditions conditions;
  std::chrono::nanoseconds now = 1h;
  ViolationDetector detector;
};

TEST_F(ViolationDetectorTest, AValueOverItsLimitIsReportedEveryFiveSeconds) {
  conditions = {{kPower, 300}, {kRetiredPages, 3}};
  readings[Metric::kPower] = 300.9;
  readings[Metric::kTemperature] = 99;
  readings[Metric::kRetiredCorrectedPages] = 2;
  readings[Metric::kRetiredUncorrectedPages] = 1;
  EXPECT_THAT(After(1s), IsEmpty());
  readings[Metric::kPower] = 301;
  EXPECT_THAT(After(1s), ElementsAre("The maximum power limit has violated policy manager "
                                     "values.\nPower: 301\n"));
  readings[Metric::kRetiredUncorrectedPages] = 2;
  EXPECT_THAT(After(4s), ElementsAre(EndsWith("count: 2\nDBE page retirement count: 2\n")));
  EXPECT_THAT(After(1s), ElementsAre(EndsWith("Power: 301\n")));
}

TEST_F(ViolationDetectorTest, OnlyARiseOfACounterCountsAndNoneIsLost) {
  readings[Metric::kPcieReplays] = 4;
  EXPECT_THAT(After(1s), IsEmpty());
  readings[Metric::kPcieReplays] = 5;
  EXPECT_THAT(After(1s), IsEmpty());
  conditions = {{kPcie, 0}};
  EXPECT_THAT(After(1s), IsEmpty());
  readings[Metric::kPcieReplays] = Absent(Missing::kStale);
  EXPECT_THAT(After(1s), IsEmpty());
  readings[Metric::kPcieReplays] = 6;
  EXPECT_THAT(After(1s), ElementsAre(EndsWith("PCIe replay count: 6\n")));
  readings[Metric::kPcieReplays] = 7;
  EXPECT_THAT(After(1s), IsEmpty());
  EXPECT_THAT(After(4s), ElementsAre(EndsWith("PCIe replay count: 7\n")));
  readings[Metric::kPcieReplays] = 0;
  EXPECT_THAT(After(9s), IsEmpty());
}

TEST_F(ViolationDetectorTest, EachNewXidIsReportedAtOnceWithTheFatalOneFirst) {
  conditions = {{kXid, 0}};
  gpu.xids = {{13, 1}};
  EXPECT_THAT(After(1s), IsEmpty());
  gpu.xids = {{13, 1}, {45, 8}, {48, 1}};
  AddReason(gpu, {"xid_48", "", "", {}, Health::kFailed});
  EXPECT_THAT(After(1s), ElementsAre("XID error 48 detected.\n", "XID error 45 detected.\n"));
  gpu.xids.front().count = 2;
  EXPECT_THAT(After(1s), ElementsAre("XID error 13 detected.\n"));
}

}  // namespace
}  // namespace gpuward::compat::dcgmi
