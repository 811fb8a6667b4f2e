#include "batch/slurm/queue.h"

#include <gtest/gtest.h>

namespace gpuward::batch {
namespace {

TEST(SlurmQueue, TheTaskThatHasItsArraysIdIsNamedAlone) {
  const auto job = FindQueuedJob("8|7_0|RUNNING|1|physics\n7|7_1|RUNNING|1|physics\n", "7");
  ASSERT_TRUE(job);
  EXPECT_EQ(job->exact_id, "7_1");
  EXPECT_EQ(job->account, "physics");
  EXPECT_TRUE(job->is_running);
  EXPECT_FALSE(job->spans_nodes);
  EXPECT_FALSE(FindQueuedJob("8|7_0|RUNNING|1|physics\n", "7"));
}

TEST(SlurmQueue, SeveralNodesAndHeterogeneousJobsSpanNodes) {
  EXPECT_TRUE(FindQueuedJob("7|7|RUNNING|2|a\n", "7").value().spans_nodes);
  EXPECT_TRUE(FindQueuedJob("8|7+1|RUNNING|1|a\n", "8").value().spans_nodes);
}

TEST(SlurmQueue, ASuspendedJobIsNotRunning) {
  EXPECT_FALSE(FindQueuedJob("7|7|SUSPENDED|1|a\n", "7").value().is_running);
}

}  // namespace
}  // namespace gpuward::batch
