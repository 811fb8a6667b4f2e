#include <cstdlib>

#include <gtest/gtest.h>

#include "net/tls/certificates.h"

namespace gpuward::net {
namespace {

// Exit handlers run in reverse order, so this handler runs after any that OpenSSL adds on first
// use.
void UseAgainWhileExiting() {
  std::atexit([] { std::_Exit(NewKeyPair() ? 0 : 1); });
  std::exit(NewKeyPair() ? 2 : 3);
}

TEST(OpenSslDeathTest, StillWorksWhileTheProgramExits) {
  EXPECT_EXIT(UseAgainWhileExiting(), testing::ExitedWithCode(0), "");
}

TEST(FromBase64, IgnoresWhitespaceAndRefusesOtherCharacters) {
  EXPECT_EQ(FromBase64("Z3B1 d2Fy\nZA==\n"), "gpuward");
  EXPECT_EQ(FromBase64(std::string(4000, 'A')), std::string(3000, '\0'));
  EXPECT_EQ(FromBase64(""), "");
  for (const char* text : {"Z3B!", "Z3B1-Z3B1", "ZA==Z3B1", "Z"})
    EXPECT_FALSE(FromBase64(text)) << text;
}

}  // namespace
}  // namespace gpuward::net
