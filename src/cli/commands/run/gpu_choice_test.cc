#include "cli/commands/run/gpu_choice.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "model/allocation.h"

namespace gpuward::cli {
namespace {

constexpr double kGibibyte = 1 << 30;

class GpuChoice : public testing::Test {
 protected:
  Gpu& Add(const std::string& model = "H100", double gibibytes = 80) {
    const int index = static_cast<int>(node_.gpus.size());
    Gpu& gpu = node_.gpus.emplace_back();
    gpu.index = index;
    gpu.identity = {fmt::format("GPU-{}", index), model, fmt::format("0000:0{}:00.0", index)};
    gpu.sample.compute_mode = ComputeMode::kDefault;
    Readings& readings = gpu.sample.readings;
    readings[Metric::kMemoryTotal] = readings[Metric::kMemoryFree] = gibibytes * kGibibyte;
    readings[Metric::kMemoryUsed] = readings[Metric::kRunningProcesses] = 0;
    return gpu;
  }

  static Gpu& Use(Gpu& gpu, double gibibytes, ContextKind kind = ContextKind::kCompute) {
    gpu.sample.processes.push_back({.pid = 7, .contexts = Process::Bit(kind)});
    Readings& readings = gpu.sample.readings;
    *readings[Metric::kRunningProcesses] += 1;
    *readings[Metric::kMemoryUsed] += gibibytes * kGibibyte;
    *readings[Metric::kMemoryFree] -= gibibytes * kGibibyte;
    return gpu;
  }

  /// Returns the chosen devices' names, or else "wait" or "never".
  std::string Choose(const GpuRequest& request) {
    std::vector<Candidate> candidates;
    for (Gpu& gpu : node_.gpus) {
      UpdateAllocation(gpu);
      if (gpu.sample.partitions.empty()) candidates.push_back({{&gpu}});
      for (const Partition& part : gpu.sample.partitions) candidates.push_back({{&gpu, &part}});
    }
    for (Candidate& candidate : candidates)
      candidate.obstacle = ObstacleTo(candidate.device, request);
    if (!CanEverBeMet(candidates, request)) return "never";
    const std::vector<DeviceRef> chosen = ChooseDevices(node_, candidates, request);
    return chosen.empty() ? "wait" : NameDevices(chosen);
  }

  Node node_;
};

TEST_F(GpuChoice, LinkedGpusGoTogetherAndASmallRequestLeavesThemWhole) {
  for (int i = 0; i < 3; ++i) Add();
  node_.gpus[0].sample.topology.links = {{.remote_pci_address = "0000:02:00.0"}};
  node_.gpus[2].sample.topology.links = {{.remote_pci_address = "0000:00:00.0"}};
  EXPECT_EQ(Choose({2}), "GPU 0, GPU 2");
  EXPECT_EQ(Choose({1}), "GPU 1");
}

TEST_F(GpuChoice, OneModelIsPreferredAndThenTheLargest) {
  Add("T4", 16);
  Add();
  Add("T4", 16);
  EXPECT_EQ(Choose({1}), "GPU 1");
  EXPECT_EQ(Choose({2}), "GPU 0, GPU 2");
  EXPECT_EQ(Choose({3}), "GPU 0, GPU 1, GPU 2");
  EXPECT_EQ(Choose({4}), "never");
}

TEST_F(GpuChoice, AWarningComesLastAndAFailedGpuNever) {
  Add().health = Health::kWarning;
  Add().health = Health::kFailed;
  Add();
  EXPECT_EQ(Choose({1}), "GPU 2");
  EXPECT_EQ(Choose({2}), "GPU 0, GPU 2");
  EXPECT_EQ(Choose({3}), "never");
  node_.gpus[1].health = Health::kUnresponsive;
  EXPECT_EQ(Choose({3}), "wait");
}

TEST_F(GpuChoice, ADesktopLeavesAGpuFreeButAGameDoesNot) {
  Use(Add(), 1, ContextKind::kGraphics);
  EXPECT_EQ(Choose({1}), "GPU 0");
  Add();
  EXPECT_EQ(Choose({1}), "GPU 1");
  node_.gpus[0].sample.readings[Metric::kUtilization] = 0.9;
  EXPECT_EQ(Choose({2}), "wait");
  node_.gpus[0].sample.readings[Metric::kUtilization] = 0;
  Use(node_.gpus[0], 30, ContextKind::kGraphics);
  EXPECT_EQ(Choose({2}), "wait");
}

TEST_F(GpuChoice, AProcessThatTheCallerMayNotSeeCountsAsWork) {
  Use(Add(), 1, ContextKind::kGraphics).sample.processes.clear();
  EXPECT_EQ(Choose({1}), "wait");
}

TEST_F(GpuChoice, AskingForMemorySharesTheEmptiestGpuUnlessItsModeIsExclusive) {
  Use(Add(), 50);
  Use(Add(), 10);
  EXPECT_EQ(Choose({1}), "wait");
  EXPECT_EQ(Choose({1, 20 * kGibibyte}), "GPU 1");
  EXPECT_EQ(Choose({1, 75 * kGibibyte}), "wait");
  EXPECT_EQ(Choose({1, 81 * kGibibyte}), "never");
  node_.gpus[1].sample.compute_mode = ComputeMode::kExclusiveProcess;
  EXPECT_EQ(Choose({1, 20 * kGibibyte}), "GPU 0");
  node_.gpus[0].sample.compute_mode = ComputeMode::kProhibited;
  EXPECT_EQ(Choose({2, 20 * kGibibyte}), "never");
}

TEST_F(GpuChoice, AGpuOfUnknownSizeServesARequestForMemoryOnlyIfItIsAsleep) {
  Sample& sample = Add().sample;
  sample.readings[Metric::kMemoryTotal] = Absent(Missing::kNotSupported);
  EXPECT_EQ(Choose({1, kGibibyte}), "never");
  sample.readings = Readings(Missing::kSuspended);
  sample.suspended = true;
  EXPECT_EQ(Choose({1, kGibibyte}), "GPU 0");
}

TEST_F(GpuChoice, OnlyItsOwnerGetsAClaimedGpu) {
  const Owner job{OwnerKind::kSlurm, "42"};
  Add().claims = {{job}};
  Add().claims = {{{OwnerKind::kPod, "", "ml", "serve"}}, {{OwnerKind::kPod, "", "ml", "train"}}};
  EXPECT_EQ(Choose({1, kGibibyte}), "wait");
  EXPECT_EQ(Choose({.batch_job = job}), "GPU 0");
  EXPECT_EQ(Choose({.pod_name = "train"}), "GPU 1");
  node_.gpus[0].claims.push_back({{OwnerKind::kDiag, "1"}});
  EXPECT_EQ(Choose({.batch_job = job}), "wait");
}

TEST_F(GpuChoice, AMigInstanceComesAfterWholeGpusAndOnlyAlone) {
  Sample& sample = Add().sample;
  sample.partitions = {{"MIG-a", "1g.10gb", 9, 0, sample.readings},
                       {"MIG-b", "1g.10gb", 10, 0, sample.readings}};
  node_.gpus[0].claims = {{{OwnerKind::kSlurm, "42"}, "MIG-a"}};
  Add();
  EXPECT_EQ(Choose({1}), "GPU 1");
  EXPECT_EQ(Choose({2}), "never");
  Use(node_.gpus[1], 1);
  EXPECT_EQ(Choose({1}), "GPU 0 MIG 10");
}

}  // namespace
}  // namespace gpuward::cli
