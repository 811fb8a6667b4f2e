#include "probe/drm/read_pause.h"

#include <algorithm>

#include <gtest/gtest.h>

namespace gpuward::probe::drm {
namespace {

using namespace std::chrono_literals;

/// Returns a character for each second: "r" if the GPU is read, and "." if reads are paused. The
/// GPU is never suspended.
std::string SimulateReads(std::string_view load, std::optional<std::chrono::milliseconds> delay) {
  ReadPause pause;
  std::string reads;
  for (std::chrono::seconds now = 1s; const char second : load) {
    const bool paused = pause.Continues(now);
    if (!paused && pause.IsDue(second == '0', now)) pause.Begin(delay, now);
    reads += paused ? '.' : 'r';
    now += 1s;
  }
  return reads;
}

TEST(ReadPause, ReadsOfAnIdleGpuPauseForLongerThanTheAutosuspendDelay) {
  EXPECT_EQ(SimulateReads("1000000000000", 5s), "rrrrr......rr");
}

TEST(ReadPause, ShortGapsInAJobDoNotPauseReads) {
  EXPECT_EQ(SimulateReads("100010001000", 1s), "rrrrrrrrrrrr");
}

TEST(ReadPause, AGpuThatCannotSleepIsAlwaysRead) {
  EXPECT_EQ(SimulateReads("0000000000", std::nullopt), "rrrrrrrrrr");
}

TEST(ReadPause, AGpuThatStaysAwakeIsMostlyReadButPausesAreRetried) {
  const std::string reads = SimulateReads(std::string(3600, '0'), 5s);
  EXPECT_GT(std::ranges::count(reads, 'r'), 3300);
  EXPECT_FALSE(reads.contains(std::string(125, 'r')));
}

}  // namespace
}  // namespace gpuward::probe::drm
