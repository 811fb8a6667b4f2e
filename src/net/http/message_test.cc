#include "net/http/message.h"

#include <gtest/gtest.h>

#include "net/tcp.h"

namespace gpuward::net {
namespace {

TEST(AcceptWeightOf, ReturnsTheHighestWeightOfExactlyThatToken) {
  constexpr std::string_view kPrometheus =
      "application/openmetrics-text;version=1.0.0,application/"
      "openmetrics-text;version=0.0.1;q=0.75,"
      "text/plain;version=0.0.4;q=0.5,*/*;q=0.1";
  EXPECT_EQ(AcceptWeightOf(kPrometheus, "application/openmetrics-text"), 1);
  EXPECT_EQ(AcceptWeightOf(kPrometheus, "text/plain"), 0.5);
  EXPECT_EQ(AcceptWeightOf("br, GZIP ; q=0", "gzip"), 0);
  EXPECT_EQ(AcceptWeightOf("x-gzip", "gzip"), std::nullopt);
}

TEST(IsLoopback, AcceptsAddressesAndNotNamesThatLookLikeThem) {
  for (const char* yes : {"127.0.0.1", "127.9.9.9", "::1", "::ffff:127.0.0.1"})
    EXPECT_TRUE(IsLoopback(yes)) << yes;
  for (const char* no : {"127.0.0.1.example.org", "192.0.2.1", "::", "::ffff:192.0.2.1", ""})
    EXPECT_FALSE(IsLoopback(no)) << no;
}

}  // namespace
}  // namespace gpuward::net
