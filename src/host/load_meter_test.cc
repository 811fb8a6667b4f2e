#include "host/load_meter.h"

#include <unistd.h>

#include <filesystem>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/system/file.h"
#include "host/rank_reader.h"

namespace gpuward {
namespace {

using namespace std::chrono_literals;
using namespace std::string_view_literals;

class LoadMeterTest : public testing::Test {
 protected:
  ~LoadMeterTest() override { std::filesystem::remove_all(root); }

  void Write(const std::string& path, const std::string& text) const {
    ASSERT_TRUE(MakeDirectories(DirectoryOf(root + path), 0755));
    ASSERT_TRUE(ReplaceFile(root + path, text, 0644));
  }

  void WriteProcess(int pid, int parent, int cpu_seconds, int reaped_seconds = 0,
                    char state = 'S') const {
    const auto tick = sysconf(_SC_CLK_TCK);
    Write(fmt::format("/proc/{}/stat", pid),
          fmt::format("{} (a b) {} {} 0 0 0 0 0 0 0 0 0 {} 0 {} 0 20 0 1 0 5 0", pid, state, parent,
                      cpu_seconds * tick, reaped_seconds * tick));
    Write(fmt::format("/proc/{}/io", pid),
          fmt::format("rchar: {}\nwchar: 0\n", 1000 * (cpu_seconds + reaped_seconds)));
  }

  std::optional<ProcessLoad> ReadAfter10Seconds(std::vector<std::uint32_t> roots = {10}) {
    parents.Update();
    return meter.Read(std::move(roots), parents, true, now += 10s);
  }

  std::string root = testing::TempDir() + fmt::format("load-meter-{}", getpid());
  ProcessParents parents{root + "/proc"};
  LoadMeter meter{root + "/proc", root};
  std::chrono::nanoseconds now{};
};

TEST_F(LoadMeterTest, CountsDescendantsOnceEvenAfterTheyAreReaped) {
  WriteProcess(10, 1, 100);
  WriteProcess(11, 10, 50);
  WriteProcess(20, 1, 0);
  Write("/proc/10/status",
        "Name:\tCpus_allowed_list:\t0\nCpus_allowed_list:\t0-3,8\nMems_allowed:\t1\n");
  EXPECT_FALSE(ReadAfter10Seconds());
  std::filesystem::remove_all(root + "/proc/11");
  WriteProcess(10, 1, 110, 55);
  WriteProcess(12, 10, 5, 0, 'D');
  WriteProcess(20, 1, 1000);
  const ProcessLoad load = ReadAfter10Seconds().value_or(ProcessLoad());
  EXPECT_DOUBLE_EQ(load.cpu_cores, 2);
  EXPECT_EQ(load.limit_cores, 5);
  EXPECT_EQ(load.io_bytes_per_second, 2000);
  EXPECT_EQ(load.io_wait_ratio, 1);
  EXPECT_TRUE(std::isnan(load.throttled_ratio));
  EXPECT_FALSE(ReadAfter10Seconds({10, 20})) << "a new process's past is not this interval's load";
}

TEST_F(LoadMeterTest, UsesTheTightestQuotaOfCgroupsV2) {
  WriteProcess(10, 1, 0);
  Write("/proc/10/cgroup", "0::/job/step\n");
  Write("/sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  Write("/sys/fs/cgroup/job/cpu.max", "250000 100000\n");
  const auto count = [&](int periods, int microseconds) {
    Write("/sys/fs/cgroup/job/cpu.stat", fmt::format("nr_periods 900\nnr_throttled {}\n", periods));
    Write("/sys/fs/cgroup/job/step/io.pressure",
          fmt::format("some avg10=0.00 avg60=0.00 avg300=0.00 total={}\nfull total=0\n",
                      microseconds));
    return ReadAfter10Seconds().value_or(ProcessLoad());
  };
  count(100, 0);
  const ProcessLoad load = count(140, 3'000'000);
  EXPECT_DOUBLE_EQ(load.limit_cores, 2.5);
  EXPECT_DOUBLE_EQ(load.throttled_ratio, 0.4);
  EXPECT_DOUBLE_EQ(load.io_wait_ratio, 0.3);
}

TEST_F(LoadMeterTest, ReadsTheQuotaOfCgroupsV1) {
  WriteProcess(10, 1, 0);
  Write("/proc/10/cgroup", "5:cpuset:/other\n4:cpu,cpuacct:/job\n0::/\n");
  Write("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  Write("/sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "50000\n");
  Write("/sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000\n");
  ReadAfter10Seconds();
  EXPECT_DOUBLE_EQ(ReadAfter10Seconds().value_or(ProcessLoad()).limit_cores, 0.5);
}

TEST(RankIn, PrefersTheInnermostLauncher) {
  EXPECT_EQ(RankIn("SLURM_PROCID=1\0LOCAL_RANK=3\0RANK=11\0"sv), 11);
  EXPECT_EQ(RankIn("RANK=captain\0SLURM_PROCID=1\0"sv), 1);
  EXPECT_EQ(RankIn("LOCAL_RANK=3\0RANK=-1\0"sv), std::nullopt);
}

}  // namespace
}  // namespace gpuward
