#include "model/selector.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace gpuward {
namespace {

using testing::ElementsAre;

std::vector<Gpu> Gpus() {
  return {{.index = 0,
           .ordinal = 0,
           .identity = {"GPU-aaaaaaaa-0000-0000-0000-000000000000", "NVIDIA A100", "0000:1a:00.0",
                        "10de:20b2"},
           .sample = {.partitions = {{"MIG-one"}, {"MIG-two"}},
                      .processes = {{.pid = 1, .partition_uuid = "MIG-one"},
                                    {.pid = 2, .partition_uuid = "MIG-two"}}}},
          {.index = 1,
           .ordinal = 1,
           .identity = {"GPU-bbbbbbbb-0000-0000-0000-000000000000", "NVIDIA H100", "0001:1a:00.0",
                        "10de:2330"}},
          {.vendor = Vendor::kIntel,
           .index = 2,
           .ordinal = 0,
           .identity = {"GPU-arc", "Arc", "0000:03:00.0", "8086:56a2"}}};
}

std::vector<int> Indices(std::string_view text) {
  std::vector<int> indices;
  for (const Gpu& gpu : SelectGpus(Gpus(), ParseSelectors(text).value()))
    indices.push_back(*gpu.index);
  return indices;
}

TEST(Selector, NamesGpusInEveryDocumentedWay) {
  EXPECT_THAT(Indices("2"), ElementsAre(2));
  EXPECT_THAT(Indices(" 2 , 0 - 1"), ElementsAre(0, 1, 2));
  EXPECT_THAT(Indices("nvidia:1"), ElementsAre(1));
  EXPECT_THAT(Indices("Intel:0"), ElementsAre(2));
  EXPECT_THAT(Indices("nvidia:*"), ElementsAre(0, 1));
  EXPECT_THAT(Indices("gpu-BBBBBBBB-0000-0000-0000-000000000000"), ElementsAre(1));
  EXPECT_THAT(Indices("bbbbbbbb-0000-0000-0000-000000000000"), ElementsAre(1));
  EXPECT_THAT(Indices("GPU-bbbbbbbb"), ElementsAre(1));
  EXPECT_THAT(Indices("00000001:1A:00.0"), ElementsAre(1));
  EXPECT_THAT(Indices("1a:00.0"), ElementsAre(0));
  EXPECT_THAT(Indices("8086:56A2"), ElementsAre(2));
  EXPECT_THAT(Indices("name:*a100*"), ElementsAre(0));
  EXPECT_THAT(Indices("ALL"), ElementsAre(0, 1, 2));
}

TEST(Selector, RefusesWhatItDoesNotUnderstand) {
  for (const char* text :
       {"",         "0,",      "-1",         "3-1",        "1024",         "1.5",
        "0 1",      "*",       "gpu0",       "GPU-0",      "GPU-",         "nvidia",
        "nvidia:",  "nvida:1", "name:",      "0000:1a:00", "0000:1a:00.8", "0:0:1a:00.0",
        "10de:233", "0x1",     "99999999999"}) {
    EXPECT_FALSE(ParseSelectors(text)) << text;
  }
}

TEST(Selector, SelectingAPartitionLeavesOutTheGpusOtherPartitions) {
  const std::vector<Gpu> gpus = SelectGpus(Gpus(), ParseSelectors("mig-two").value());
  ASSERT_EQ(gpus.size(), 1);
  EXPECT_THAT(gpus[0].sample.partitions, ElementsAre(testing::Field(&Partition::uuid, "MIG-two")));
  EXPECT_THAT(gpus[0].sample.processes, ElementsAre(testing::Field(&Process::pid, 2)));
}

TEST(Selector, TheErrorNamesTheSelectorThatMatchesNothing) {
  EXPECT_EQ(CheckEachMatches(ParseSelectors("0,amd:*").value(), Gpus()).error().message,
            "no GPU matches \"amd:*\"");
  EXPECT_TRUE(CheckEachMatches(ParseSelectors("all").value(), {}));
}

}  // namespace
}  // namespace gpuward
