#include "kube/steadier.h"

#include <gtest/gtest.h>

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

Health Shown(Steadier& steadier, std::chrono::seconds time, Health health,
             const std::string& code = "") {
  Node node{.name = "n", .taken_at = time, .gpus = {{.index = 0, .identity = {"GPU-0"}}}};
  if (health != Health::kOk)
    AddReason(node.gpus[0], {.code = code, .message = "", .action = "", .severity = health});
  steadier.Steady(node);
  return node.gpus.at(0).health;
}

TEST(Steadier, ASlowOpeningIsHiddenOnlyAfterAGapAndOnlyForAWhile) {
  Steadier steadier;
  Shown(steadier, 1s, Health::kOk);
  steadier.NoteGap();
  EXPECT_EQ(Shown(steadier, 60s, Health::kUnresponsive), Health::kOk);
  EXPECT_EQ(Shown(steadier, 74s, Health::kUnresponsive), Health::kOk);
  EXPECT_EQ(Shown(steadier, 75s, Health::kUnresponsive), Health::kUnresponsive);
  EXPECT_EQ(Shown(steadier, 76s, Health::kOk), Health::kOk);
  EXPECT_EQ(Shown(steadier, 77s, Health::kUnresponsive), Health::kUnresponsive);
}

TEST(Steadier, AGpuThatIsYetToAnswerItsOpenedDriverIsHeldButNotOneThatHasVanished) {
  Steadier steadier;
  const auto unlisted = [&](std::chrono::seconds time, DriverState state, const std::string& code) {
    Node node{.name = "n", .taken_at = time, .gpus = {{.identity = {"GPU-0"}}}};
    node.drivers.push_back({node.gpus[0].vendor, state});
    AddReason(node.gpus[0], {.code = code, .message = "", .action = "", .severity = Health::kLost});
    steadier.Steady(node);
    return node.gpus.at(0).health;
  };
  Shown(steadier, 1s, Health::kOk);
  steadier.NoteGap();
  EXPECT_EQ(unlisted(2s, DriverState::kUnresponsive, "driver_unavailable"), Health::kOk);
  EXPECT_EQ(unlisted(3s, DriverState::kOk, "driver_unavailable"), Health::kOk);
  EXPECT_EQ(unlisted(4s, DriverState::kOk, "vanished"), Health::kLost);

  Shown(steadier, 5s, Health::kOk);
  steadier.NoteGap();
  EXPECT_EQ(unlisted(6s, DriverState::kError, "driver_unavailable"), Health::kLost);
}

TEST(Steadier, AGapNeitherHidesAFailureNorMendsOne) {
  Steadier steadier;
  Shown(steadier, 1s, Health::kOk);
  steadier.NoteGap();
  EXPECT_EQ(Shown(steadier, 2s, Health::kFailed), Health::kFailed);
  steadier.NoteGap();
  EXPECT_EQ(Shown(steadier, 3s, Health::kUnresponsive), Health::kFailed);
}

TEST(Steadier, ADetachmentShowsOnceItLasts) {
  Steadier steadier;
  Shown(steadier, 1s, Health::kOk);
  EXPECT_EQ(Shown(steadier, 2s, Health::kWarning, "detached"), Health::kOk);
  EXPECT_EQ(Shown(steadier, 17s, Health::kWarning, "detached"), Health::kWarning);
}

}  // namespace
}  // namespace gpuward::kube
