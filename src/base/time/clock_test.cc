#include "base/time/clock.h"

#include <gtest/gtest.h>

namespace gpuward {
namespace {

using namespace std::chrono_literals;

TEST(ParseDuration, ReadsWhatPeopleType) {
  EXPECT_EQ(ParseDuration("250ms"), 250ms);
  EXPECT_EQ(ParseDuration(" 1.5 S "), 1500ms);
  EXPECT_EQ(ParseDuration("1h30m"), 90min);
  EXPECT_EQ(ParseDuration("2 hours 1 min"), 121min);
  EXPECT_EQ(ParseDuration("1 day, 2 hours and 1 min"), 26h + 1min);
  EXPECT_EQ(ParseDuration("137us"), 137us);
  EXPECT_EQ(ParseDuration("2"), 2s);
}

TEST(ParseDuration, RefusesMalformedNegativeAndHugeDurations) {
  for (const char* text : {"", "s", "-1s", "-1", "1x", "1h30", "1,5s", "1..2s", "nan", "1e300"}) {
    EXPECT_FALSE(ParseDuration(text)) << text;
  }
}

TEST(FormatTime, IsRfc3339InUtc) {
  EXPECT_EQ(FormatTime(std::chrono::system_clock::time_point(1'798'171'823'512'900us)),
            "2026-12-25T04:10:23.512Z");
}

}  // namespace
}  // namespace gpuward
