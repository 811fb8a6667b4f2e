#include "agent/fleet/message_size.h"

#include <gtest/gtest.h>

namespace gpuward::agent {
namespace {

using wire::kMaxAnswerBytes;

const wire::NodeQuery kQuery{.request_id = 7};

TEST(MessageSize, AnAnswerUpToTheLimitArrivesWholeInMessagesThatFit) {
  for (const std::size_t size :
       {std::size_t{0}, wire::kAnswerPartBytes, wire::kAnswerPartBytes + 1, kMaxAnswerBytes}) {
    std::string body(size, 'a');
    for (std::size_t at = 0; at < size; at += 1000) body[at] = static_cast<char>(at / 1000);
    const auto results = SplitAnswer(kQuery, 200, body, 0);
    std::string joined;
    for (const wire::NodeQueryResult& result : results) {
      EXPECT_EQ(result.status, 200);
      EXPECT_EQ(result.has_more, &result != &results.back());
      EXPECT_LE(wire::ToBytes(wire::FromNode{.result = result}).size(),
                wire::kMaxFleetMessageBytes);
      joined += result.body;
    }
    EXPECT_TRUE(!results.empty() && joined == body) << size;
  }
}

TEST(MessageSize, ALargerAnswerIsAnErrorThatNamesTheLimit) {
  const auto results = SplitAnswer(kQuery, 200, std::string(kMaxAnswerBytes + 1, 'a'), 0);
  ASSERT_EQ(results.size(), 1);
  EXPECT_EQ(results[0].status, 502);
  EXPECT_TRUE(results[0].body.contains("has 16777217 bytes, and the limit is 16777216"));
}

TEST(MessageSize, AnswersDoNotPileUpOnASlowConnection) {
  EXPECT_EQ(SplitAnswer(kQuery, 200, "a", (2 * kMaxAnswerBytes) - 1).at(0).status, 200);
  EXPECT_EQ(SplitAnswer(kQuery, 200, "a", 2 * kMaxAnswerBytes).at(0).status, 503);
}

TEST(MessageSize, AnOversizedReceiptLosesItsChangesAndKeepsItsOutcome) {
  Receipt receipt{.command = {.id = "big"}, .outcome = Outcome::kPartial};
  receipt.changes.assign(100, {.message = std::string(200, 'a')});
  EXPECT_EQ(ShrinkIfTooLarge(receipt), receipt);
  receipt.changes.assign(1500, {.message = std::string(200, 'a')});
  const Receipt sent = ShrinkIfTooLarge(receipt);
  EXPECT_EQ(sent.command, receipt.command);
  EXPECT_EQ(sent.outcome, Outcome::kPartial);
  ASSERT_EQ(sent.changes.size(), 1);
  EXPECT_TRUE(sent.changes[0].message.contains("1500 changes"));
}

}  // namespace
}  // namespace gpuward::agent
