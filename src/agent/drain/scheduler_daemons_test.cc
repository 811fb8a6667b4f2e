#include "agent/drain/scheduler_daemons.h"

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include <fmt/core.h>
#include <gtest/gtest.h>

namespace gpuward::agent {
namespace {

namespace fs = std::filesystem;

class FindBatchSchedulerTest : public testing::Test {
 protected:
  FindBatchSchedulerTest() { Add("self", "gpuward-agent", 0, "pid:[1]"); }
  ~FindBatchSchedulerTest() override { fs::remove_all(proc_); }

  void Add(const std::string& pid, const std::string& name, int uid, const std::string& space) {
    fs::create_directories(proc_ / pid / "ns");
    fs::create_symlink(space, proc_ / pid / "ns/pid");
    std::ofstream(proc_ / pid / "comm") << name << '\n';
    std::ofstream(proc_ / pid / "status")
        << fmt::format("Name:\t{}\nUid:\t{}\t0\t0\t0\n", name, uid);
  }

  fs::path proc_ = fs::temp_directory_path() / fmt::format("gpuward-proc-{}", getpid());
};

TEST_F(FindBatchSchedulerTest, OnlyRootsDaemonInTheSameNamespaceCounts) {
  Add("1", "slurmctld", 0, "pid:[1]");
  Add("2", "slurmd", 1000, "pid:[1]");
  Add("3", "slurmd", 0, "pid:[2]");
  EXPECT_EQ(FindBatchScheduler(proc_), Scheduler::kNone);
  Add("4", "slurmd", 0, "pid:[1]");
  EXPECT_EQ(FindBatchScheduler(proc_), Scheduler::kSlurm);
}

TEST_F(FindBatchSchedulerTest, PbsMomMeansTorque) {
  Add("1", "pbs_mom", 0, "pid:[1]");
  EXPECT_EQ(FindBatchScheduler(proc_), Scheduler::kTorque);
}

}  // namespace
}  // namespace gpuward::agent
