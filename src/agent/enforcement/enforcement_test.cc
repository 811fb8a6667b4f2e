#include "agent/enforcement/enforcement.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include <gtest/gtest.h>

#include "base/system/process.h"
#include "base/text/strings.h"
#include "host/procfs.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

/// A real child process, which is stopped so that only SIGKILL ends it, is on the first of two
/// GPUs.
class EndHoldersTest : public testing::Test {
 protected:
  void SetUp() override {
    pid_ = Spawn({.arguments = {"/bin/sh", "-c", "kill -STOP $$"}}).value();
    ASSERT_EQ(waitpid(pid_, nullptr, WUNTRACED), pid_);
    const std::string directory = fmt::format("/proc/{}", pid_);
    node_->gpus[0].sample.processes = {
        {.pid = static_cast<std::uint32_t>(pid_),
         .name = std::string(Trim(ReadFile(directory + "/comm", 100).value())),
         .started_at = ReadProcessStat(directory).value().started_at}};
  }

  void TearDown() override {
    if (pid_ <= 0) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
  }

  void RunFor(std::chrono::seconds time, const std::string& uuid) {
    for (const auto end = node_->taken_at + time; node_->taken_at < end; node_->taken_at += 1s) {
      enforcement_.OnPublished(node_, {});
      enforcement_.EndHoldersOf(*node_, std::vector{uuid}, "repair", "it is in the way");
    }
  }

  pid_t pid_ = 0;
  std::shared_ptr<Node> node_ = std::make_shared<Node>(
      Node{.name = "n", .gpus = {{.identity = {"GPU-a"}}, {.identity = {"GPU-b"}}}});
  std::vector<ChangeRecord> audited_;
  net::EventLoop loop_;
  Enforcement enforcement_{
      loop_,
      "",
      {.running_jobs = [] { return std::span<const Job>(); },
       .record = [this](const Command&, const std::vector<ChangeRecord>& changes,
                        const auto&) { audited_.push_back(changes.at(0)); }}};
};

TEST_F(EndHoldersTest, AProcessGetsOneSigtermAndLaterOneSigkill) {
  RunFor(HolderTerminator::kKillAfter, "GPU-a");
  ASSERT_EQ(audited_.size(), 1);
  EXPECT_EQ(audited_[0].message, fmt::format("it is in the way; sent SIGTERM to {}", pid_));
  RunFor(10min, "GPU-a");
  ASSERT_EQ(audited_.size(), 2);
  ASSERT_TRUE(audited_[1].message.ends_with("sent SIGKILL"));
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  EXPECT_TRUE(WIFSIGNALED(status));
}

TEST_F(EndHoldersTest, AProcessThatHasLeftTheGpuIsNotKilled) {
  RunFor(1s, "GPU-a");
  node_->gpus[0].sample.processes.clear();
  RunFor(10min, "GPU-a");
  EXPECT_EQ(audited_.size(), 1);
}

TEST_F(EndHoldersTest, AReusedPidIsNotSignalledAndTheFailureIsAuditedOnce) {
  node_->gpus[0].sample.processes[0].started_at -= 1s;
  RunFor(10min, "GPU-a");
  ASSERT_EQ(audited_.size(), 1);
  EXPECT_EQ(audited_[0].outcome, Outcome::kFailed);
  EXPECT_TRUE(audited_[0].message.ends_with("another process has its PID here"));
}

TEST_F(EndHoldersTest, OtherGpusAndDiagnosticRunsAreLeftAlone) {
  RunFor(1min, "GPU-b");
  node_->gpus[0].sample.processes[0].owners = {{OwnerKind::kDiag, "run"}};
  RunFor(1min, "GPU-a");
  EXPECT_TRUE(audited_.empty());
}

}  // namespace
}  // namespace gpuward::agent
