#include "agent/jobs/job_environments.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "base/system/file.h"
#include "base/time/clock.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

class JobEnvironmentsTest : public testing::Test {
 protected:
  void TearDown() override { std::filesystem::remove_all(proc); }

  /// `variables` are separated by semicolons. Returns the path of the process's environment.
  std::string AddProcess(int pid, std::chrono::seconds start, std::string variables,
                         const std::string& cgroup = "/") {
    const std::string process = fmt::format("{}/{}", proc, pid);
    const std::string status = fmt::format("{} (sh) S 1 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 {}", pid,
                                           start.count() * sysconf(_SC_CLK_TCK));
    std::ranges::replace(variables, ';', '\0');
    EXPECT_TRUE(MakeDirectories(process, 0700) && ReplaceFile(process + "/stat", status, 0600) &&
                ReplaceFile(process + "/cgroup", "0::" + cgroup, 0600) &&
                ReplaceFile(process + "/environ", variables, 0600));
    return process + "/environ";
  }

  std::string proc = fmt::format("{}/job-environments-{}", testing::TempDir(), getpid());
  Job job{.serial = 1, .kind = JobKind::kSlurm, .id = "42", .uid = geteuid(), .started_at = 100s};
};

TEST_F(JobEnvironmentsTest, TheOldestProcessOfTheJobGivesTheName) {
  AddProcess(1, 50s, "SLURM_JOB_ID=42;SLURM_JOB_NAME=older than the job");
  AddProcess(2, 100s, "SLURM_JOB_ID=42");
  AddProcess(3, 101s, "SLURM_JOB_ID=421;SLURM_JOB_NAME=another job");
  AddProcess(4, 102s, "SLURM_JOB_ID=42;SLURM_JOB_NAME=in another job", "/slurm/uid_1/job_7");
  EXPECT_FALSE(FindJobEnvironment(proc, job));
  AddProcess(5, 104s, "SLURM_JOB_ID=42;SLURM_JOB_NAME=a later step");
  AddProcess(6, 103s, "SLURM_JOB_NAME=a=b;SLURM_JOB_ID=42;", "/slurm/uid_1/job_42");
  EXPECT_EQ(FindJobEnvironment(proc, job).value_or(JobEnvironment()).name, "a=b");
  ++job.uid;
  EXPECT_FALSE(FindJobEnvironment(proc, job));
}

TEST_F(JobEnvironmentsTest, AStuckProcessCostsOnlyItsOwnJobsName) {
  // The search for an older job would be repeated less often.
  const auto now = std::chrono::floor<std::chrono::seconds>(SinceBoot());
  job.started_at = now;
  // Reading a pipe whose writer is silent blocks, as reading a stuck process's environment does.
  const std::string stuck = AddProcess(1, now, "", "/slurm/uid_1/job_42");
  ASSERT_TRUE(unlink(stuck.c_str()) == 0 && mkfifo(stuck.c_str(), 0600) == 0);
  const Fd writer = Open(stuck, O_RDWR).value();
  ASSERT_TRUE(WriteAll(writer.Get(), "x"));
  std::vector jobs{job, job};
  jobs[1].serial = 2;
  jobs[1].id = "43";
  JobEnvironments environments(proc);
  environments.Fill(jobs);
  ASSERT_TRUE(PollFor(1min, [&] {
    int unread = 0;
    return ioctl(writer.Get(), FIONREAD, &unread) == 0 && unread == 0;
  }));
  AddProcess(2, now, "SLURM_JOB_ID=43;SLURM_JOB_NAME=train", "/slurm/uid_1/job_43");
  EXPECT_TRUE(PollFor(1min, [&] {
    environments.Fill(jobs);
    return jobs[1].name == "train";
  }));
  EXPECT_EQ(jobs[0].name, "");
}

}  // namespace
}  // namespace gpuward::agent
