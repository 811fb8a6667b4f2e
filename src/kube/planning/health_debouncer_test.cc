#include "kube/planning/health_debouncer.h"

#include <gtest/gtest.h>

namespace gpuward::kube {
namespace {

using namespace std::chrono_literals;

Health Shown(HealthDebouncer& debouncer, std::chrono::seconds time, Health health,
             const std::string& code = "") {
  Node node{.name = "n", .taken_at = time, .gpus = {{.index = 0, .identity = {"GPU-0"}}}};
  if (health != Health::kOk)
    AddReason(node.gpus[0], {.code = code, .message = "", .action = "", .severity = health});
  debouncer.Apply(node);
  return node.gpus.at(0).health;
}

TEST(HealthDebouncer, ASlowDriverStartIsHiddenOnlyAfterAGapAndOnlyForAWhile) {
  HealthDebouncer debouncer;
  Shown(debouncer, 1s, Health::kOk);
  debouncer.NoteGap();
  EXPECT_EQ(Shown(debouncer, 60s, Health::kUnresponsive), Health::kOk);
  EXPECT_EQ(Shown(debouncer, 74s, Health::kUnresponsive), Health::kOk);
  EXPECT_EQ(Shown(debouncer, 75s, Health::kUnresponsive), Health::kUnresponsive);
  EXPECT_EQ(Shown(debouncer, 76s, Health::kOk), Health::kOk);
  EXPECT_EQ(Shown(debouncer, 77s, Health::kUnresponsive), Health::kUnresponsive);
}

TEST(HealthDebouncer, AGpuThatHasNotAnsweredYetKeepsItsHealthButAVanishedGpuDoesNot) {
  HealthDebouncer debouncer;
  const auto unlisted = [&](std::chrono::seconds time, DriverState state, const std::string& code) {
    Node node{.name = "n", .taken_at = time, .gpus = {{.identity = {"GPU-0"}}}};
    node.drivers.push_back({node.gpus[0].vendor, state});
    AddReason(node.gpus[0], {.code = code, .message = "", .action = "", .severity = Health::kLost});
    debouncer.Apply(node);
    return node.gpus.at(0).health;
  };
  Shown(debouncer, 1s, Health::kOk);
  debouncer.NoteGap();
  EXPECT_EQ(unlisted(2s, DriverState::kUnresponsive, "driver_unavailable"), Health::kOk);
  EXPECT_EQ(unlisted(3s, DriverState::kOk, "driver_unavailable"), Health::kOk);
  EXPECT_EQ(unlisted(4s, DriverState::kOk, "vanished"), Health::kLost);

  Shown(debouncer, 5s, Health::kOk);
  debouncer.NoteGap();
  EXPECT_EQ(unlisted(6s, DriverState::kError, "driver_unavailable"), Health::kLost);
}

TEST(HealthDebouncer, AGapNeitherHidesAFailureNorClearsOne) {
  HealthDebouncer debouncer;
  Shown(debouncer, 1s, Health::kOk);
  debouncer.NoteGap();
  EXPECT_EQ(Shown(debouncer, 2s, Health::kFailed), Health::kFailed);
  debouncer.NoteGap();
  EXPECT_EQ(Shown(debouncer, 3s, Health::kUnresponsive), Health::kFailed);
}

TEST(HealthDebouncer, ADetachmentShowsOnceItLasts) {
  HealthDebouncer debouncer;
  Shown(debouncer, 1s, Health::kOk);
  EXPECT_EQ(Shown(debouncer, 2s, Health::kWarning, "detached"), Health::kOk);
  EXPECT_EQ(Shown(debouncer, 17s, Health::kWarning, "detached"), Health::kWarning);
}

}  // namespace
}  // namespace gpuward::kube
