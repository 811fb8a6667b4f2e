#include "cli/commands/diag/agent_run.h"

#include <deque>

#include <gtest/gtest.h>

namespace gpuward::cli {
namespace {

using namespace std::chrono_literals;
using enum DiagTest;

/// Gives prepared answers about the run, and records the commands that it gets.
struct ScriptedNode : NodeClient {
  std::string Name() const override { return "gpu01"; }
  Result<Node> Read() override { return Fail("unused"); }
  Result<Node> ReadWithProcesses() override { return Fail("unused"); }
  Result<> ReadEvents(const api::QueryParameters& /*period*/, bool /*follow*/,
                      EventCursor& /*cursor*/) override {
    return Fail("unused");
  }
  Result<NodeStats> ReadStats(const api::QueryParameters& /*period*/) override {
    return Fail("unused");
  }
  Result<StoredDiagRuns> ListDiagRuns(const api::QueryParameters& /*filters*/) override {
    return Fail("unused");
  }
  Result<Receipt> Run(const Command& command) override {
    actions.push_back(command.instructions.at(0).action);
    return receipt;
  }
  Result<DiagReport> ReadDiagRun(const std::string& /*id*/) override {
    Result<DiagReport> answer = answers.at(0);
    answers.pop_front();
    return answer;
  }

  Receipt receipt{.outcome = Outcome::kDone};
  std::deque<Result<DiagReport>> answers;
  std::vector<Action> actions;
};

class AgentRunTest : public testing::Test {
 protected:
  Result<RunOutcome> RunToEnd(std::chrono::seconds lease = 1h) {
    AgentRun run({.id = "run1"}, {}, lease, observer_);
    while (run.Step(node_)) continue;
    EXPECT_TRUE(node_.answers.empty());
    return run.FinalOutcome();
  }

  ScriptedNode node_;
  RunObserver observer_;
  // One GPU has failed `fp32`, and the other has passed it before their answers were compared.
  const DiagReport midway_{
      .id = "run1",
      .tests = {kStart, kFp32},
      .running = kFp32,
      .devices = {{.uuid = "a", .tests = {{kStart, Verdict::kPass}, {kFp32, Verdict::kPass}}},
                  {.uuid = "b", .tests = {{kStart, Verdict::kPass}, {kFp32, Verdict::kFail}}}}};
  const DiagReport ended_{.id = "run1", .ended_at = WallTime()};
};

TEST_F(AgentRunTest, ItOutlastsALostReceiptAndAnOutageThatIsShorterThanTheLease) {
  node_.receipt = {.outcome = Outcome::kUnknown, .error = Error{ErrorCode::kInterrupted}};
  node_.answers = {midway_, Fail(ErrorCode::kServerUnreachable, "no server"), ended_};
  const Result<RunOutcome> outcome = RunToEnd();
  EXPECT_EQ(outcome->report, ended_);
  EXPECT_FALSE(outcome->lost);
  EXPECT_EQ(node_.actions, std::vector{Action::kDiag});
}

TEST_F(AgentRunTest, ALostRunKeepsItsFailuresButNotThePassesOfTheUnfinishedTest) {
  node_.answers = {midway_, Fail(ErrorCode::kNodeDown, "gpu01 is down")};
  const Result<RunOutcome> outcome = RunToEnd(-1s);  // This lease has always lapsed.
  EXPECT_EQ(CodeOf(outcome->lost), ErrorCode::kNodeDown);
  EXPECT_EQ(VerdictOf(outcome->report.devices[0]), Verdict::kNotTested);
  EXPECT_EQ(VerdictOf(outcome->report.devices[1]), Verdict::kFail);
}

TEST_F(AgentRunTest, ARunThatTheAgentDoesNotKnowIsGivenUpAtOnce) {
  node_.answers = {Fail(ErrorCode::kUnknownRun, "no such run")};
  EXPECT_EQ(RunToEnd().error().code, ErrorCode::kUnknownRun);
}

TEST_F(AgentRunTest, AStopCancelsTheRunOnceAndWaitsForItsLastReport) {
  observer_.stop_reason = [&] {
    return node_.answers.size() < 3 ? std::optional<std::string>("stop") : std::nullopt;
  };
  node_.answers = {midway_, midway_, ended_};
  EXPECT_EQ(RunToEnd()->report, ended_);
  EXPECT_EQ(node_.actions, (std::vector{Action::kDiag, Action::kDiagCancel}));
}

TEST_F(AgentRunTest, NoRunIsStartedAfterAStop) {
  observer_.stop_reason = [] { return "stop"; };
  EXPECT_EQ(RunToEnd().error().message, "stop before any test began");
  EXPECT_TRUE(node_.actions.empty());
}

}  // namespace
}  // namespace gpuward::cli
