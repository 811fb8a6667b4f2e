#include "kube/drain/remaining_pods.h"

#include <map>

#include <gtest/gtest.h>

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

class RemainingPodsTest : public testing::Test {
 protected:
  void Add(const std::string& name, std::optional<PodFacts> facts) {
    listing.pods.push_back(
        {.kind = OwnerKind::kPod, .id = "", .pod_namespace = "default", .pod_name = name});
    known[name] = std::move(facts);
  }

  std::optional<bool> AnyAt(std::chrono::seconds now) {
    listing.answered_at = listing.complete_at = now;
    return remaining.Any(listing, now);
  }

  PodListing listing;
  std::map<std::string, std::optional<PodFacts>> known;
  int requests = 0;
  RemainingPods remaining{[this](const Owner& pod) {
                            ++requests;
                            return known.at(pod.pod_name);
                          },
                          100s};
};

TEST_F(RemainingPodsTest, DaemonSetsStaticPodsAndFinishedPodsDoNotCountAndAreFetchedOnce) {
  Add("proxy", PodFacts{.workload = "DaemonSet/proxy"});
  Add("static", PodFacts{.workload = "Node/gpu01"});
  Add("done", PodFacts{.workload = "Job/done", .has_finished = true});
  EXPECT_EQ(AnyAt(110s), false);
  EXPECT_EQ(AnyAt(120s), false);
  EXPECT_EQ(requests, 3);
}

TEST_F(RemainingPodsTest, OnlyTheFirstPodThatCountsIsFetchedUntilItHasFinished) {
  Add("train", PodFacts{.workload = "Job/train"});
  Add("unknown", std::nullopt);
  for (auto now = 110s; now < 120s; ++now) EXPECT_EQ(AnyAt(now), true);
  EXPECT_EQ(requests, 2);

  known["train"] = PodFacts{.has_finished = true};
  EXPECT_EQ(AnyAt(120s), std::nullopt);
  EXPECT_EQ(AnyAt(121s), std::nullopt);
  EXPECT_EQ(requests, 4);
  listing.pods.pop_back();
  EXPECT_EQ(AnyAt(122s), false);
}

TEST_F(RemainingPodsTest, AnEarlyIncompleteOrFailedListingShowsNothing) {
  EXPECT_EQ(AnyAt(101s), std::nullopt);
  EXPECT_EQ(AnyAt(110s), false);
  listing.answered_at = 111s;
  EXPECT_EQ(remaining.Any(listing, 111s), std::nullopt);
  listing.problem = "kubelet does not answer";
  EXPECT_EQ(AnyAt(112s), std::nullopt);
}

}  // namespace
}  // namespace gpuward::kube
