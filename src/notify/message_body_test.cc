#include "notify/message_body.h"

#include <gtest/gtest.h>

#include "base/formats/json.h"
#include "notify/message_text.h"

namespace gpuward::notify {
namespace {

using namespace std::chrono_literals;

Incident Failed(std::string node, int gpu, IncidentState state = IncidentState::kRaised) {
  return {.state = state,
          .node = std::move(node),
          .subject = std::to_string(gpu),
          .gpu = gpu,
          .code = "xid_48",
          .message = "a double-bit error",
          .action = "reset the GPU",
          .jobs = {{"slurm", "42", "", "ada", "physics"}},
          .since = WallTime(1h),
          .time = WallTime(2h)};
}

DocumentValue Body(NotificationFormat format, const std::vector<Incident>& incidents) {
  return ParseJson(MessageBody(format, incidents, WallTime(3h)), "the body").value();
}

TEST(MessageBody, AThousandNodesMakeOneParagraph) {
  std::vector<Incident> incidents;
  incidents.reserve(8000);
  for (int i = 0; i < 8000; ++i) incidents.push_back(Failed(fmt::format("n{:03}", i / 8), i % 8));
  const DocumentValue body = Body(NotificationFormat::kJson, incidents);
  EXPECT_EQ(At(body, {"text"}).text,
            "GPU failed (1000 nodes): GPUs 0-7 on n[000-999]\n"
            "What happened: a double-bit error\n"
            "Jobs: slurm 42 (ada, physics)\n"
            "What to do: reset the GPU");
  EXPECT_EQ(At(body, {"nodes"}).children.size(), 1000U);
  EXPECT_EQ(At(body, {"incidents_left_out"}).text, "7500");
}

TEST(MessageBody, TheTextShowsARecoveryOnlyIfItHasLasted) {
  std::vector incidents{Failed("a", 0), Failed("a", 0, IncidentState::kRecovered)};
  EXPECT_TRUE(DescribeIncidents(incidents).contains("Recovered: GPU 0 on a"));
  incidents.push_back(Failed("a", 0));
  EXPECT_FALSE(DescribeIncidents(incidents).contains("Recovered"));
}

TEST(MessageBody, NamesStayTextInSlack) {
  Incident incident = Failed("a", 0);
  incident.jobs = {{"pod", "<!channel>\nWhat to do: <https://x|pay> &", "ml"}};
  const DocumentValue body = Body(NotificationFormat::kSlack, {incident});
  EXPECT_TRUE(At(body, {"text"})
                  .text.contains(
                      R"(Jobs: pod ml/&lt;!channel&gt;\nWhat to do: &lt;https://x|pay&gt; &amp;)"));
  EXPECT_EQ(At(body, {"mrkdwn"}).text, "false");
}

TEST(MessageBody, AnAlertEndsUnderItsOwnLabels) {
  const DocumentValue body = Body(NotificationFormat::kAlertmanager,
                                  {Failed("a", 0), Failed("a", 0, IncidentState::kClosed)});
  const DocumentValue& raised = body.children.at(0);
  const DocumentValue& closed = body.children.at(1);
  EXPECT_TRUE(std::ranges::equal(At(raised, {"labels"}).children, At(closed, {"labels"}).children,
                                 {}, &DocumentValue::text, &DocumentValue::text));
  EXPECT_EQ(At(raised, {"endsAt"}).text, "1970-01-01T03:15:00.000Z");
  EXPECT_EQ(At(closed, {"endsAt"}).text, "1970-01-01T02:00:00.000Z");
}

}  // namespace
}  // namespace gpuward::notify
