#include "agent/drain/drain_file.h"

#include <gtest/gtest.h>

namespace gpuward::agent {
namespace {

TEST(DrainFile, AnyReasonReadsBack) {
  const DrainRecord record{true, "a \"b\"\n\\", Scheduler::kKubernetes, false};
  EXPECT_EQ(ParseDrainRecord(DrainRecordJson(record)), record);
}

TEST(DrainFile, DamageAndLaterVersionsAreRefused) {
  for (const char* text : {"", "[1]", R"({"version":1)", R"({"version":2,"by_operator":true})"})
    EXPECT_EQ(ParseDrainRecord(text), std::nullopt) << text;
}

}  // namespace
}  // namespace gpuward::agent
