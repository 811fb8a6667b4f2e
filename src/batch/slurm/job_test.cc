#include "batch/slurm/job.h"

#include <cstdlib>

#include <gtest/gtest.h>

namespace gpuward::batch {
namespace {

TEST(SlurmJob, TheRestartCountIsZeroUnlessSlurmGivesANumber) {
  for (const char* name : {"SLURM_JOB_ID", "SLURM_JOB_UID", "SLURM_JOB_GID"}) setenv(name, "7", 1);
  const auto count_for = [](const char* value) {
    setenv("SLURM_JOB_RESTART_COUNT", value, 1);
    return ReadSlurmJob().value().labels.restart_count;
  };
  EXPECT_EQ(count_for("2"), 2);
  EXPECT_EQ(count_for(""), 0);
  EXPECT_EQ(count_for("-1"), 0);
}

}  // namespace
}  // namespace gpuward::batch
