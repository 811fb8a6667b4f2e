#include "kube/planning/pod_lookups.h"

#include <gtest/gtest.h>

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

std::string WorkloadOf(const std::string& metadata) {
  return PodFacts::From(ParseJson(R"({"metadata": {)" + metadata + "}}").value()).workload;
}

TEST(PodFacts, TheWorkloadIsThePodsController) {
  const std::string replica_set =
      R"("ownerReferences": [{"kind": "ReplicaSet", "name": "web-1-5d9c", "controller": true}])";
  EXPECT_EQ(WorkloadOf(replica_set + R"(, "labels": {"pod-template-hash": "5d9c"})"),
            "Deployment/web-1");
  EXPECT_EQ(WorkloadOf(replica_set), "ReplicaSet/web-1-5d9c");
  EXPECT_EQ(WorkloadOf(R"("ownerReferences": [{"kind": "ConfigMap", "name": "a"},
                          {"kind": "PyTorchJob", "name": "x", "controller": true}])"),
            "PyTorchJob/x");
  EXPECT_EQ(WorkloadOf(""), "");
}

class PodLookupsTest : public testing::Test {
 protected:
  /// Lets time pass in steps of a second. Returns the workload of the pod's two claims.
  std::string After(std::chrono::seconds duration) {
    std::vector<wire::PodClaim> claims;
    for (const auto end = now + duration; now < end; now += 1s) {
      claims = {{"GPU-0", {pod}}, {"GPU-1", {pod}}};
      lookups.Apply(claims, gpus, now);
      EXPECT_TRUE(lookups.Drain(1min));
    }
    return claims.empty() ? "no claim" : claims.back().workload;
  }

  void StartProcess() { gpus[0].sample.processes.emplace_back().owners = {pod}; }

  Owner pod{OwnerKind::kPod, "u1", "ml", "db-0"};
  std::vector<Gpu> gpus{1};
  std::optional<PodFacts> answer = PodFacts{"u1", "StatefulSet/db"};
  int requests = 0;
  std::chrono::seconds now = 1h;
  PodLookups lookups{[this](const Owner&) {
    ++requests;
    return answer;
  }};
};

TEST_F(PodLookupsTest, ABusyPodIsFetchedOnceAndItsClaimDoesNotWait) {
  StartProcess();
  EXPECT_EQ(After(1s), "");
  EXPECT_EQ(After(1h), "StatefulSet/db");
  EXPECT_EQ(requests, 1);
}

TEST_F(PodLookupsTest, AClaimEndsSoonAfterTheLastProcessOfAFinishedPod) {
  StartProcess();
  After(1h);
  gpus[0].sample.processes.clear();
  answer->has_finished = true;
  EXPECT_EQ(After(PodLookups::kMinInterval + 1s), "no claim");
  EXPECT_EQ(After(1h), "no claim");
  EXPECT_EQ(requests, 2);
}

TEST_F(PodLookupsTest, AnIdlePodIsFetchedLessAndLessOften) {
  After(1h);
  EXPECT_LT(requests, 20);
  answer->has_finished = true;
  EXPECT_EQ(After(PodLookups::kMaxInterval + 1s), "no claim");
}

TEST_F(PodLookupsTest, AFailedRequestIsRepeatedAndForgetsNothing) {
  const auto facts = std::exchange(answer, std::nullopt);
  EXPECT_EQ(After(10s), "");
  answer = facts;
  EXPECT_EQ(After(10s), "StatefulSet/db");
  answer.reset();
  EXPECT_EQ(After(1h), "StatefulSet/db");
}

TEST_F(PodLookupsTest, ANewPodOfTheSameNameInheritsNothing) {
  answer->has_finished = true;
  EXPECT_EQ(After(1h), "no claim");
  pod.id = "u2";
  answer = PodFacts{"u2", "Job/other"};
  EXPECT_EQ(After(1s), "");
  EXPECT_EQ(After(1s), "Job/other");
}

}  // namespace
}  // namespace gpuward::kube
