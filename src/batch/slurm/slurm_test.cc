#include <sys/mman.h>

#include <filesystem>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/system/file.h"
#include "base/text/strings.h"
#include "batch/slurm/devices.h"
#include "batch/slurm/drain.h"

namespace gpuward::batch {
namespace {

using testing::ElementsAre;

/// Returns the GPUs' files without "/dev/nvidia", or the error message from its line number on.
std::string Read(std::string_view gres, std::string_view slurm = "") {
  const std::array files{Fd(memfd_create("gres", 0)), Fd(memfd_create("slurm", 0))};
  EXPECT_TRUE(WriteAll(files[0].Get(), gres) && WriteAll(files[1].Get(), slurm));
  const auto path = [&](int i) { return fmt::format("/proc/self/fd/{}", files[i].Get()); };
  const Result<GresFile> file = ReadGresFile(path(0), path(1), "gpu07");
  if (!file) return file.error().message.substr(file.error().message.find(':') + 1);
  std::string text = file->auto_detect;
  for (const auto& gpu : file->gpus) text += " " + Join(gpu, "+");
  for (std::size_t at = 0; (at = text.find("/dev/nvidia")) != std::string::npos;)
    text.erase(at, 11);
  return text;
}

TEST(GresFile, ReadsLinesAsAdministratorsWriteThem) {
  EXPECT_EQ(Read("\xEF\xBB\xBF# GPUs\r\n name = GPU  file=\"/dev/nvidia[2-3,0]\" # three\r\n"
                 "Name=mps Count=100 File=/dev/nvidia9\nName=gpu "
                 "\\\n\tMultipleFiles=/dev/nvidia1,/dev/nvidia-c[4-5]"),
            " 2 3 0 1+-c4+-c5");
  EXPECT_EQ(Read("Name=gpu\nName=gpu File /dev/nvidia0"),
            "2: \"File /dev/nvidia0\" is not KEY=VALUE");
}

TEST(GresFile, OnlyThisNodesLinesCount) {
  EXPECT_EQ(Read("NodeName=gpu[1-9] Name=gpu File=/dev/nvidia0\nNodeName=a,gpu[01-08] Name=gpu "
                 "File=/dev/nvidia1"),
            " 1");
  EXPECT_EQ(Read("NodeName=gpu07 AutoDetect=off\nAutoDetect=nvml"), "");
  EXPECT_EQ(Read("NodeName=gpu08 AutoDetect=off\nAutoDetect=NVML"), "nvml");
}

// The expected order is that of Slurm 22.05.
TEST(GresFile, TypesComeInTheOrderOfTheNodesGres) {
  const char* gres =
      "Name=gpu Type=a File=/dev/nvidia0\nName=gpu Type=b File=/dev/nvidia1\n"
      "Name=gpu Type=a File=/dev/nvidia2\nName=gpu Type=c File=/dev/nvidia3\n";
  EXPECT_EQ(Read(gres, "NodeName=gpu[01-09] CPUs=8 Gres=gpu:c:1,mps:100,gpu:A:2,gpu:b"),
            " 3 0 2 1");
  EXPECT_EQ(
      Read(gres, "NodeName=DEFAULT Gres=gpu:b:1,gpu:a:1\nNodeName=gpu07\nNodeName=x Gres=gpu:1"),
      " 1 0");
  EXPECT_EQ(Read(gres, "NodeName=gpu07 Gres=gpu:4"), " 0 1 2 3");
  EXPECT_EQ(Read(gres), " 0 1 2 3");
}

TEST(GresFile, IncludesAreFoundAsSlurmFindsThem) {
  std::string directory = testing::TempDir() + "slurm-XXXXXX";
  ASSERT_TRUE(mkdtemp(directory.data()) && MakeDirectories(directory + "/parts", 0700));
  for (const auto& [name, text] : std::to_array<std::pair<const char*, const char*>>({
           {"slurm.conf", "ClusterName=North\nInclude parts/*.conf\nInclude parts/%c.conf"},
           {"parts/north.conf", "Include nodes.conf"},
           {"nodes.conf", "NodeName=gpu07 Gres=gpu:b:1,gpu:a:1"},
           {"gres.conf", "Name=gpu Type=a File=/dev/a\nName=gpu Type=b File=/dev/b"},
       }))
    ASSERT_TRUE(ReplaceFile(directory + "/" + name, text, 0600));
  const auto file = ReadGresFile(directory + "/gres.conf", directory + "/slurm.conf", "gpu07");
  std::filesystem::remove_all(directory);
  EXPECT_THAT(file.value().gpus, ElementsAre(ElementsAre("/dev/b"), ElementsAre("/dev/a")));
  EXPECT_THAT(file->counts, ElementsAre(testing::FieldsAre("b", 1), testing::FieldsAre("a", 1)));
}

TEST(HostList, ExpandsEveryRangeWithinItsLimit) {
  EXPECT_THAT(ExpandHostList("r[1-2]n[09-10],x").value(),
              ElementsAre("r1n09", "r1n10", "r2n09", "r2n10", "x"));
  for (const char* list : {"a[", "a[2-1]", "a[x]", "a[0-18446744073709551615]", "a[0-999][0-999]"})
    EXPECT_FALSE(ExpandHostList(list)) << list;
}

/// Returns a node of NVIDIA GPUs whose UUIDs are their indices.
Node WithMinors(std::initializer_list<int> minors) {
  Node node;
  for (const int minor : minors) {
    const int index = static_cast<int>(node.gpus.size());
    node.gpus.push_back({.index = index,
                         .ordinal = index,
                         .identity = {.uuid = std::to_string(index), .minor = minor}});
  }
  return node;
}

TEST(SlurmNumbering, WithDetectionItFollowsTheDriverOrTheFiles) {
  Node node = WithMinors({2, 0, 1});
  EXPECT_THAT(SlurmNumbering({{}, "nvml"}, node, ""), ElementsAre("0", "1", "2"));
  EXPECT_THAT(SlurmNumbering({{}, "nvidia"}, node, ""), ElementsAre("1", "2", "0"));
  EXPECT_THAT(SlurmNumbering({{{"/dev/nvidia1"}, {"/dev/nvidia2"}}, "nvml"}, node, ""),
              ElementsAre("0", "2"));
  node.gpus.erase(node.gpus.begin() + 1);
  EXPECT_THAT(SlurmNumbering({{}, "nvml"}, node, ""), ElementsAre())
      << "a GPU that is not shown must shift none";
  EXPECT_THAT(SlurmNumbering({{{"/dev/nvidia0"}, {"/dev/nvidia1"}}, ""}, node, ""),
              ElementsAre("", "2"));
}

TEST(SlurmNumbering, DetectedMigInstancesComeAfterTheWholeGpusByFile) {
  Node node = WithMinors({3, 2, 1, 0});
  node.gpus[0].sample.partitions = {{.uuid = "0b", .gpu_instance = 2},
                                    {.uuid = "0a", .gpu_instance = 1}};
  node.gpus[2].sample.partitions = {{.uuid = "2a", .gpu_instance = 1}};
  EXPECT_THAT(SlurmNumbering({{}, "nvml"}, node, ""), ElementsAre("1", "3", "2a", "0a", "0b"));
}

TEST(SlurmNumbering, FullDetectionUsesTheFirstVendorAndGuessesNoMethod) {
  Node node = WithMinors({0, 2, 1});
  EXPECT_THAT(SlurmNumbering({{}, "full"}, node, ""), ElementsAre("0", "", ""));
  for (Gpu& gpu : node.gpus) gpu.vendor = Vendor::kAmd;
  node.gpus.back().vendor = Vendor::kIntel;
  EXPECT_THAT(SlurmNumbering({{}, "full"}, node, ""), ElementsAre("0", "1"));
}

TEST(SlurmNumbering, WhatIsDetectedBeyondTheNodesGresHasNoNumber) {
  Node node = WithMinors({0, 10, 2, 1});
  for (Gpu& gpu : node.gpus) gpu.identity.name = "NVIDIA A100-SXM4-80GB";
  node.gpus[0].identity.name = "NVIDIA DGX Display";
  const auto numbering = [&](std::vector<GresCount> counts) {
    return SlurmNumbering({{}, "nvml", std::move(counts)}, node, "");
  };
  EXPECT_THAT(numbering({{"a100", 3}}), ElementsAre("1", "2", "3"));
  EXPECT_THAT(numbering({{"nvidia_a100", 2}}), ElementsAre("2", "3"));
  EXPECT_THAT(numbering({{"", 2}}), ElementsAre("0", "3"));
  EXPECT_THAT(numbering({{"", 4}}), ElementsAre("0", "1", "2", "3"));
  EXPECT_THAT(numbering({{"h100", 3}}), ElementsAre());
}

SlurmNodeState StateIn(std::string_view sinfo) { return ParseSlurmNodeState(sinfo, "n").value(); }

TEST(Drain, OnlyGpuwardsOwnDrainIsEverChanged) {
  EXPECT_TRUE(NeedsUpdate(StateIn("mixed|none"), "gpuward: a"));
  EXPECT_FALSE(NeedsUpdate(StateIn("idle|none"), ""));
  EXPECT_FALSE(NeedsUpdate(StateIn("draining|gpuward: a"), "gpuward: a"));
  EXPECT_TRUE(NeedsUpdate(StateIn("draining|gpuward: a"), "gpuward: b"));
  EXPECT_TRUE(NeedsUpdate(StateIn("drained*|gpuward: a"), ""));
  for (const char* others : {"drained|see gpuward: a", "down*|Not responding", "down|gpuward: a",
                             "reboot^|Reboot ASAP : reboot issued"}) {
    EXPECT_EQ(StateIn(others).state, SchedulerState::kDrainedByOthers);
    EXPECT_FALSE(NeedsUpdate(StateIn(others), ""));
    EXPECT_FALSE(NeedsUpdate(StateIn(others), "gpuward: a"));
  }
}

TEST(Drain, TheStateSaysWhetherJobsRun) {
  for (const char* busy : {"mixed|none", "allocated+|none", "completing|none", "draining@|x"})
    EXPECT_TRUE(StateIn(busy).has_jobs) << busy;
  for (const char* empty : {"idle|none", "drained|draining soon", "down|x", "reboot|none"})
    EXPECT_FALSE(StateIn(empty).has_jobs) << empty;
  EXPECT_FALSE(ParseSlurmNodeState("", "n"));
}

}  // namespace
}  // namespace gpuward::batch
