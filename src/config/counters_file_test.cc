#include "config/counters_file.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

namespace gpuward::config {
namespace {

using testing::HasSubstr;

/// Returns the counters followed by the warnings, or else the error.
std::string Read(std::string_view text) {
  std::vector<std::string> warnings;
  const auto counters = ParseCounters(text, "f", warnings);
  if (!counters) return counters.error().message;
  std::string read;
  for (const DcgmCounter& c : *counters)
    read += fmt::format("{}|{}|{}\n", c.name, EnumName(c.type), c.help);
  for (const std::string& warning : warnings) read += warning;
  return read;
}

TEST(CountersFile, ReadsALineHoweverItWasTyped) {
  for (const char* text :
       {"DCGM_FI_DEV_GPU_TEMP, gauge, Heat, in C.\n",
        "# One \"\n  # indented\n\n,,\nDCGM_FI_DEV_GPU_TEMP ,\tgauge\t, Heat, in C.  ",
        "DCGM_FI_DEV_GPU_TEMP\tgauge\tHeat, in C.\n",
        "DCGM_FI_DEV_GPU_TEMP\t, gauge,\tHeat, in C.\n",
        "sep=;\nField;Type;Help\nDCGM_FI_DEV_GPU_TEMP;gauge;Heat, in C.;;\n",
        "\"# comment\",,\n\"DCGM_FI_DEV_GPU_TEMP\", \"Gauge\",\"Heat, in C.\"\n",
        "dcgm_fi_dev_gpu_temp,gauge,\"Heat,\n in C.\"\n",
        "DCGM_FI_DEV_GPU_TEMP,gauge,Heat, in C.\nDCGM_FI_DEV_GPU_TEMP,gauge,Again\n"}) {
    EXPECT_EQ(Read(text), "DCGM_FI_DEV_GPU_TEMP|gauge|Heat, in C.\n") << text;
  }
}

TEST(CountersFile, ANewerNameIsServedAsItWasWritten) {
  EXPECT_EQ(Read("DCGM_FI_DEV_BOARD_POWER_WATTS, gauge"), "DCGM_FI_DEV_BOARD_POWER_WATTS|gauge|\n");
}

TEST(CountersFile, AFieldThatIsNotServedIsSkippedWithAWarning) {
  EXPECT_EQ(
      Read("DCGM_FI_DEV_FB_USED,gauge,\nDCGM_FI_DEV_GPU_TMP,gauge,"),
      "DCGM_FI_DEV_FB_USED|gauge|\nf:2: DCGM_FI_DEV_GPU_TMP is not served; the nearest served "
      "field is DCGM_FI_DEV_GPU_TEMP");
}

TEST(CountersFile, AnythingAmbiguousGetsItsLineAndCause) {
  const std::string first = "DCGM_FI_DEV_FB_USED,gauge,\n";
  EXPECT_EQ(Read(first + "temperature,gauge,"), "f:2: \"temperature\" is not a DCGM field");
  EXPECT_EQ(Read(first + "DCGM_FI_DEV_GPU_TEMP,guage,"), "f:2: unknown type \"guage\"");
  EXPECT_EQ(Read(first + "DCGM_FI_DEV_GPU_TEMP"), "f:2: DCGM_FI_DEV_GPU_TEMP has no type");
  EXPECT_EQ(Read("DCGM_FI_DEV_GPU_TEMP,gauge,\"open\n" + first), "f:1: a quote is never closed");
  EXPECT_EQ(Read("DCGM_FI_DEV_GPU_TEMP,gauge,Heat. " + first), "f:1: two fields on one line");
}

TEST(CountersFile, ALegacyNameIsServedAsItWasWritten) {
  std::vector<std::string> warnings;
  const auto counters =
      ParseCounters("dcgm_gpu_temp,gauge,\ndcgm_fi_prof_dram_active,gauge,", "f", warnings).value();
  ASSERT_EQ(counters.size(), 2);
  EXPECT_EQ(counters[0].name, "dcgm_gpu_temp");
  EXPECT_EQ(counters[0].field, FindDcgmField("DCGM_FI_DEV_GPU_TEMP"));
  EXPECT_EQ(counters[1].name, "dcgm_fi_prof_dram_active");
  EXPECT_EQ(counters[1].field, FindDcgmField("DCGM_FI_PROF_DRAM_ACTIVE"));
}

TEST(CountersFile, ALineThatDcgmExporterAcceptsIsAtMostAWarning) {
  for (const auto& [line, warning] :
       {std::pair("DCGM_FI_DEV_FB_USED,counter,", "has another type on line 1"),
        {"DCGM_FI_DRIVER_VERSION,gauge,", "it is text, not a number"},
        {"DCGM_EXP_XID_ERRORS_COUNT,,", "has no type"},
        {"DCGM_FI_DEV_CPU_UTIL_TOTAL,counter,", "is not served"},
        {"DCGM_FI_PROF_SM_ACTIVE,guage,", "unknown type"},
        {"# In \260C", "is not UTF-8"}}) {
    EXPECT_THAT(Read(fmt::format("DCGM_FI_DEV_FB_USED,gauge,Used\n{}\n", line)),
                testing::AllOf(testing::StartsWith("DCGM_FI_DEV_FB_USED|gauge|Used\nf:2: "),
                               HasSubstr(warning)));
  }
  EXPECT_EQ(Read("DCGM_FI_DEV_FB_USED,gauge,\"See\nDCGM_FI_DEV_FB_FREE.\"\n"),
            "DCGM_FI_DEV_FB_USED|gauge|See DCGM_FI_DEV_FB_FREE.\n");
  EXPECT_THAT(Read("DCGM_FI_DEV_FB_USED,gauge,\"A\nDCGM_FI_DEV_FB_FREE,gauge,B\"\n"),
              HasSubstr("f:1: DCGM_FI_DEV_FB_FREE is inside the quotes"));
  std::vector<std::string> warnings;
  EXPECT_THAT(ParseCounters("# all commented out\n", "f", warnings).value(), testing::IsEmpty());
  EXPECT_THAT(warnings, testing::ElementsAre(HasSubstr("no field in it")));
}

RC_GTEST_PROP(CountersFile, EndsOnAnyTextAndNamesTheFileInErrors, ()) {
  const std::vector<std::string> pieces{
      "DCGM_FI_DEV_FB_USED", "gauge", ",", ";", "\t", " ", "\"", "'", "#", "\n"};
  std::string text;
  for (const auto& piece :
       *rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(pieces)))
    text += piece;
  const std::string read = Read(text);
  RC_ASSERT(read.starts_with("f:") || read.starts_with("DCGM_FI_DEV_FB_USED|gauge|"));
}

}  // namespace
}  // namespace gpuward::config
