#include "base/time/timestamp.h"

#include <cstdlib>
#include <ctime>

#include <gtest/gtest.h>

namespace gpuward {
namespace {

using namespace std::chrono_literals;

/// Parses the text as if the time were 04:10:23 UTC on 2026-12-25, in a zone that is one hour ahead
/// of UTC in winter and two hours ahead in summer.
std::string Read(std::string_view text) {
  setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3", 1);
  tzset();
  const Result<WallTime> time = ParseTimestamp(text, WallTime(1'798'171'823s));
  return time ? FormatTime(*time) : "refused";
}

TEST(ParseTimestamp, ADurationCountsBackFromNow) {
  EXPECT_EQ(Read(" Now "), "2026-12-25T04:10:23.000Z");
  for (const char* text :
       {"90m", "1h30m", "1.5 hours", "1 hour 30 minutes ago", "-90m", "now-90m", "5400"})
    EXPECT_EQ(Read(text), "2026-12-25T02:40:23.000Z") << text;
  EXPECT_EQ(Read("1 week"), "2026-12-18T04:10:23.000Z");
  EXPECT_EQ(Read("36000d"), "1970-01-01T00:00:00.000Z");
}

TEST(ParseTimestamp, WithNoZoneItIsLocalTime) {
  EXPECT_EQ(Read("2026-12-24"), "2026-12-23T23:00:00.000Z");
  EXPECT_EQ(Read("2026-7-1"), "2026-06-30T22:00:00.000Z");
  for (const char* text : {"2026-12-24 14:30", "2026-12-24T14:30:00", "2026/12/24 14:30",
                           "20261224T1430", "yesterday 14:30"})
    EXPECT_EQ(Read(text), "2026-12-24T13:30:00.000Z") << text;
  EXPECT_EQ(Read("3:05"), "2026-12-25T02:05:00.000Z");
  EXPECT_EQ(Read("today"), "2026-12-24T23:00:00.000Z");
}

TEST(ParseTimestamp, AZoneIsObeyed) {
  for (const char* text : {"2026-12-24T14:30:00.250Z", "2026-12-24T20:00:00,25+05:30",
                           "2026-12-24T20:00:00.25 05:30", "2026-12-24 09:30:00.25 -0500",
                           "2026-12-24 14:30:00.25 UTC", "@1798122600.25", "1798122600.25"})
    EXPECT_EQ(Read(text), "2026-12-24T14:30:00.250Z") << text;
}

TEST(ParseTimestamp, WhatIsAmbiguousOrImpossibleIsRefused) {
  for (const char* text : {"", "soon", "01/02/2026", "2026-02-30", "2026-13-01", "2026-12", "25:00",
                           "2026-12-24T14:61", "2026-12-24 2:30 pm", "2026-12-24T14:30+99",
                           "9999-01-01", "1798122600000", "@x", "@10m", "ago"})
    EXPECT_EQ(Read(text), "refused") << text;
}

}  // namespace
}  // namespace gpuward
