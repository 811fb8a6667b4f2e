#include "kube/drain/node_patches.h"

#include <gmock/gmock.h>

namespace gpuward::kube {
namespace {

std::string_view NextVerb(const WatchedNode& node, const api::WantedDrain& wanted) {
  const std::optional<NodePatch> patch = NextPatch("gpu01", node, wanted);
  return patch ? patch->verb : "nothing";
}

TEST(NextPatchTest, AnAdministratorsCordonIsLeftAloneWhileTheTaintComesAndGoes) {
  WatchedNode node{.is_cordoned = true};
  EXPECT_EQ(NextVerb(node, {.cordon = "", .taint = "repair"}), "taint");
  node.is_tainted = true;
  node.taint_reason = "repair";
  EXPECT_EQ(NextVerb(node, {.cordon = "", .taint = "repair"}), "nothing");
  EXPECT_EQ(NextVerb(node, {.cordon = "drain"}), "nothing");
  EXPECT_EQ(NextVerb(node, {.cordon = "", .taint = ""}), "untaint");
}

TEST(NextPatchTest, TheNodeIsNeverOpenBetweenItsCordonAndItsTaint) {
  EXPECT_EQ(NextVerb({.is_cordoned = true, .cordon_reason = "a"}, {.cordon = "", .taint = "b"}),
            "taint");
  EXPECT_EQ(NextVerb({.is_tainted = true, .taint_reason = "b"}, {.cordon = "a", .taint = ""}),
            "cordon");
}

TEST(NextPatchTest, TheTaintGivesWayToADriverUpgrade) {
  WatchedNode node{.pause_label = "a=b"};
  EXPECT_EQ(NextVerb(node, {.taint = "repair"}), "nothing");
  node.is_tainted = true;
  EXPECT_EQ(NextVerb(node, {.taint = "repair"}), "untaint");
}

}  // namespace
}  // namespace gpuward::kube
