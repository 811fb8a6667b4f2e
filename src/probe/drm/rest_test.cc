#include "probe/drm/rest.h"

#include <algorithm>

#include <gtest/gtest.h>

namespace gpuward::probe::drm {
namespace {

using namespace std::chrono_literals;

/// A letter for each second: r if the GPU is read, and . if it is left alone. It never sleeps.
std::string Play(std::string_view load, std::optional<std::chrono::milliseconds> delay) {
  Rest rest;
  std::string reads;
  for (std::chrono::seconds now = 1s; const char second : load) {
    const bool resting = rest.Lasts(now);
    if (!resting && rest.IsDue(second == '0', now)) rest.Begin(delay, now);
    reads += resting ? '.' : 'r';
    now += 1s;
  }
  return reads;
}

TEST(Rest, AnIdleGpuIsLeftAloneForLongerThanTheKernelWaits) {
  EXPECT_EQ(Play("1000000000000", 5s), "rrrrr......rr");
}

TEST(Rest, AJobsPausesBeginNone) { EXPECT_EQ(Play("100010001000", 1s), "rrrrrrrrrrrr"); }

TEST(Rest, AGpuThatCannotSleepIsAlwaysRead) {
  EXPECT_EQ(Play("0000000000", std::nullopt), "rrrrrrrrrr");
}

TEST(Rest, AGpuThatSomethingElseKeepsAwakeIsMostlyReadButStillGetsItsChances) {
  const std::string reads = Play(std::string(3600, '0'), 5s);
  EXPECT_GT(std::ranges::count(reads, 'r'), 3300);
  EXPECT_FALSE(reads.contains(std::string(125, 'r')));
}

}  // namespace
}  // namespace gpuward::probe::drm
