#include "host/procfs.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include <gtest/gtest.h>

#include "base/system/process.h"

namespace gpuward {
namespace {

TEST(ProcessStat, ANameCannotShiftTheFields) {
  const ProcessStat plain = ReadProcessStat("/proc/self").value();
  prctl(PR_SET_NAME, ") S 1 2 3 (");
  EXPECT_EQ(ReadProcessStat("/proc/self").value().parent, getppid());
  EXPECT_EQ(ReadProcessStat("/proc/self").value().started_at, plain.started_at);
  EXPECT_FALSE(ReadProcessStat("/proc/0"));
}

TEST(KillIfSameProcess, SparesAProcessThatOnlyHasTheSamePid) {
  const pid_t pid = Spawn({.arguments = {"/bin/sleep", "60"}}).value();
  const auto started_at = ReadProcessStat(fmt::format("/proc/{}", pid)).value().started_at;
  EXPECT_FALSE(KillIfSameProcess(pid, started_at - std::chrono::seconds(1)));
  EXPECT_EQ(waitpid(pid, nullptr, WNOHANG), 0);
  EXPECT_TRUE(KillIfSameProcess(pid, started_at));
  int status = 0;
  waitpid(pid, &status, 0);
  EXPECT_EQ(WTERMSIG(status), SIGKILL);
}

}  // namespace
}  // namespace gpuward
