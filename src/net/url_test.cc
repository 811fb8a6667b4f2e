#include "net/url.h"

#include <gtest/gtest.h>

namespace gpuward::net {
namespace {

TEST(ParseQuery, DecodesEscapesAndRefusesBrokenOnes) {
  using Pairs = std::vector<std::pair<std::string, std::string>>;
  EXPECT_EQ(ParseQuery("gpu=name%3A*H100+x&&flag"), (Pairs{{"gpu", "name:*H100 x"}, {"flag", ""}}));
  EXPECT_EQ(ParseQuery("reason=a \"bad\" fan"), (Pairs{{"reason", "a \"bad\" fan"}}));
  for (const char* query : {"a=%", "a=%4", "a=%zz", "a=%4z", "a=abc%4"})
    EXPECT_FALSE(ParseQuery(query)) << query;
}

TEST(PercentEncoded, EveryByteIsDecodedAsItWas) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  EXPECT_EQ(PercentDecoded(PercentEncoded(bytes)), bytes);
  EXPECT_EQ(PercentEncoded("a-1/.. +"), "a-1%2F%2E%2E%20%2B");
  EXPECT_EQ(PercentDecoded("a+b"), "a+b");
}

TEST(HostOf, ReturnsOnlyTheHost) {
  EXPECT_EQ(HostOf("LocalHost.:9490"), "localhost");
  EXPECT_EQ(HostOf("[::1]:9490"), "::1");
  EXPECT_EQ(HostOf("127.0.0.1.example.org:80"), "127.0.0.1.example.org");
  EXPECT_EQ(HostOf("user@localhost"), "user@localhost");
}

TEST(ParseServers, FillsInTheSchemeAndThePort) {
  std::string parsed;
  const auto servers = ParseServers("HTTPS://A.example.org./, [::1]:1,10.0.0.1.example.org", 443);
  for (const ServerAddress& server : servers.value()) parsed += server.Text() + " ";
  EXPECT_EQ(parsed, "a.example.org:443 [::1]:1 10.0.0.1.example.org:443 ");
}

TEST(ParseServers, RefusesWhatIsNotAHostAndAPort) {
  for (const char* text : {"", ":1", "a:", "a:0", "a:65536", "a:99999", "http://a", "a/b", "a b",
                           "a%41", "a..", "2001:db8::1", "[a]", "[v1.a]", "[::1", "u:p@a"})
    EXPECT_FALSE(ParseServers(text)) << text;
}

}  // namespace
}  // namespace gpuward::net
