#include "agent/jobs/job_tracker.h"

#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

TEST(JobTracker, AGapPastTheLimitIsNotListedButItsTimeCounts) {
  const std::size_t most = Limit("Gaps in a job");
  for (const std::size_t earlier : {most - 1, most}) {
    Job job{.kind = JobKind::kSlurm, .id = "42", .boot_id = "boot", .started_at = 1s};
    job.summary.end = WallTime(1h);
    job.summary.gaps.resize(earlier);
    JobTracker book({job}, "boot", [](const Job&) { return 61s; });
    const UsageSummary summary = book.TakeEnded().at(0).summary;
    EXPECT_EQ(summary.gaps.size(), most);
    EXPECT_EQ(summary.seconds, 60);
  }
}

}  // namespace
}  // namespace gpuward::agent
