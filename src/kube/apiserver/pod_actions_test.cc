#include "kube/apiserver/pod_actions.h"

#include <gtest/gtest.h>

namespace gpuward::kube {
namespace {

DocumentValue PodOf(std::string_view controller, std::string_view label = "app") {
  return ParseJson(fmt::format(R"({{"metadata": {{"labels": {{"{}": "0"}}, "ownerReferences": )"
                               R"([{{"kind": "{}", "controller": {}}}]}}}})",
                               label, controller, !controller.empty()))
      .value();
}

TEST(PodActions, OnlyKnownControllersMakeIndependentPods) {
  for (const char* kind : {"", "ReplicaSet", "Job"}) EXPECT_FALSE(MaySpanNodes(PodOf(kind)));
  for (const char* kind : {"StatefulSet", "PyTorchJob"}) EXPECT_TRUE(MaySpanNodes(PodOf(kind)));
  EXPECT_FALSE(MaySpanNodes(PodOf("StatefulSet", "notebook-name")));
  EXPECT_TRUE(MaySpanNodes(PodOf("Job", "batch.kubernetes.io/job-completion-index")));
  EXPECT_TRUE(MaySpanNodes(PodOf("Job", "volcano.sh/job-name")));
  EXPECT_TRUE(MaySpanNodes(PodOf("", "ray.io/cluster")));
}

TEST(PodActions, DaemonSetsAndStaticPodsArePartOfTheCluster) {
  EXPECT_TRUE(IsSystemPod(PodOf("DaemonSet")));
  EXPECT_TRUE(IsSystemPod(PodOf("Node")));
  EXPECT_TRUE(IsSystemPod(ParseJson(R"({"metadata": {"namespace": "kube-system"}})").value()));
  EXPECT_FALSE(IsSystemPod(PodOf("Job")));
}

}  // namespace
}  // namespace gpuward::kube
