#include "agent/fleet/message_size.h"

#include <gtest/gtest.h>

namespace gpuward::agent {
namespace {

using wire::kLargestAnswer;

const wire::NodeQuery kQuery{.ticket = 7, .takes_parts = true};

TEST(MessageSize, AnAnswerUpToTheLimitArrivesWholeInMessagesThatFit) {
  for (const std::size_t size :
       {std::size_t{0}, wire::kAnswerPart, wire::kAnswerPart + 1, kLargestAnswer}) {
    std::string body(size, 'a');
    for (std::size_t at = 0; at < size; at += 1000) body[at] = static_cast<char>(at / 1000);
    const auto results = ResultsFor(kQuery, 200, body, 0);
    std::string joined;
    for (const wire::NodeQueryResult& result : results) {
      EXPECT_EQ(result.status, 200);
      EXPECT_EQ(result.continues, &result != &results.back());
      EXPECT_LE(wire::ToBytes(wire::FromNode{.result = result}).size(), wire::kLargestLinkMessage);
      joined += result.body;
    }
    EXPECT_TRUE(!results.empty() && joined == body) << size;
  }
}

TEST(MessageSize, ALargerAnswerIsAnErrorThatNamesTheLimit) {
  const auto results = ResultsFor(kQuery, 200, std::string(kLargestAnswer + 1, 'a'), 0);
  ASSERT_EQ(results.size(), 1);
  EXPECT_EQ(results[0].status, 502);
  EXPECT_TRUE(results[0].body.contains("has 16777217 bytes, and its server takes 16777216"));
}

TEST(MessageSize, AServerThatTakesNoPartsGetsOneMessageOrAnError) {
  EXPECT_EQ(ResultsFor({}, 200, std::string(1'000'000, 'a'), 0).at(0).body.size(), 1'000'000);
  EXPECT_TRUE(
      ResultsFor({}, 200, std::string(1 << 20, 'a'), 0).at(0).body.contains("upgrade the server"));
}

TEST(MessageSize, AnswersDoNotPileUpOnASlowLink) {
  EXPECT_EQ(ResultsFor(kQuery, 200, "a", (2 * kLargestAnswer) - 1).at(0).status, 200);
  EXPECT_EQ(ResultsFor(kQuery, 200, "a", 2 * kLargestAnswer).at(0).status, 503);
}

TEST(MessageSize, AReceiptThatWouldCostTheLinkKeepsItsOutcome) {
  Receipt receipt{.command = {.id = "big"}, .outcome = Outcome::kPartial};
  receipt.changes.assign(100, {.message = std::string(200, 'a')});
  EXPECT_EQ(FitForLink(receipt), receipt);
  receipt.changes.assign(1500, {.message = std::string(200, 'a')});
  const Receipt sent = FitForLink(receipt);
  EXPECT_EQ(sent.command, receipt.command);
  EXPECT_EQ(sent.outcome, Outcome::kPartial);
  ASSERT_EQ(sent.changes.size(), 1);
  EXPECT_TRUE(sent.changes[0].message.contains("1500 changes"));
}

}  // namespace
}  // namespace gpuward::agent
