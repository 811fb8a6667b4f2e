#include "net/http/message.h"

#include <gtest/gtest.h>

#include "net/tcp.h"

namespace gpuward::net {
namespace {

TEST(WeightOf, GivesTheBestWeightOfExactlyThatToken) {
  constexpr std::string_view kPrometheus =
      "application/openmetrics-text;version=1.0.0,application/"
      "openmetrics-text;version=0.0.1;q=0.75,"
      "text/plain;version=0.0.4;q=0.5,*/*;q=0.1";
  EXPECT_EQ(WeightOf(kPrometheus, "application/openmetrics-text"), 1);
  EXPECT_EQ(WeightOf(kPrometheus, "text/plain"), 0.5);
  EXPECT_EQ(WeightOf("br, GZIP ; q=0", "gzip"), 0);
  EXPECT_EQ(WeightOf("x-gzip", "gzip"), std::nullopt);
}

TEST(ParseQuery, DecodesEscapesAndRefusesBrokenOnes) {
  using Pairs = std::vector<std::pair<std::string, std::string>>;
  EXPECT_EQ(ParseQuery("gpu=name%3A*H100+x&&flag"), (Pairs{{"gpu", "name:*H100 x"}, {"flag", ""}}));
  for (const char* query : {"a=%", "a=%4", "a=%zz", "a=%4z"})
    EXPECT_FALSE(ParseQuery(query)) << query;
}

TEST(HostOf, LeavesTheNameAlone) {
  EXPECT_EQ(HostOf("LocalHost.:9490"), "localhost");
  EXPECT_EQ(HostOf("[::1]:9490"), "::1");
}

TEST(IsLoopback, TakesAddressesAndNotNamesThatLookLikeThem) {
  for (const char* yes : {"127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"})
    EXPECT_TRUE(IsLoopback(yes)) << yes;
  for (const char* no : {"127.0.0.1.example.org", "192.0.2.1", "::", "::ffff:192.0.2.1", ""})
    EXPECT_FALSE(IsLoopback(no)) << no;
}

}  // namespace
}  // namespace gpuward::net
