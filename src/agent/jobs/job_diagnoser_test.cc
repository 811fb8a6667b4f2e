#include "agent/jobs/job_diagnoser.h"

#include <gtest/gtest.h>

namespace gpuward::agent {
namespace {

Job Pod(std::string name, std::string pod_namespace, std::string workload) {
  return {.kind = JobKind::kPod,
          .id = std::move(name),
          .labels = {.pod_namespace = std::move(pod_namespace), .workload = std::move(workload)}};
}

TEST(GroupOf, TellsClustersAndRequeuedRunsApart) {
  const auto group = [](std::string cluster, int restarts) {
    return GroupOf({.kind = JobKind::kSlurm,
                    .id = "42",
                    .labels = {.cluster = std::move(cluster), .restart_count = restarts}});
  };
  EXPECT_NE(group("alpha", 0), group("beta", 0));
  EXPECT_NE(group("alpha", 0), group("alpha", 1));
  EXPECT_EQ(GroupOf({.kind = JobKind::kManual, .id = "42"}), "");
}

TEST(GroupOf, JoinsTheWorkersOfAWorkloadButNotTheReplicasOfAService) {
  EXPECT_EQ(GroupOf(Pod("a", "ml", "PyTorchJob/train")),
            GroupOf(Pod("b", "ml", "PyTorchJob/train")));
  EXPECT_NE(GroupOf(Pod("a", "ml", "PyTorchJob/train")),
            GroupOf(Pod("a", "web", "PyTorchJob/train")));
  EXPECT_EQ(GroupOf(Pod("a", "ml", "Deployment/serve")), "");
  EXPECT_EQ(GroupOf(Pod("a", "ml", "")), "");
}

}  // namespace
}  // namespace gpuward::agent
