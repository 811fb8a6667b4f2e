#include <cstdlib>

#include <gtest/gtest.h>

#include "net/tls/certificates.h"

namespace gpuward::net {
namespace {

// Handlers run last to first, so this one runs after any that OpenSSL adds when it is first used.
void UseAgainWhileExiting() {
  std::atexit([] { std::_Exit(NewKeyPair() ? 0 : 1); });
  std::exit(NewKeyPair() ? 2 : 3);
}

TEST(OpenSslDeathTest, StillWorksWhileTheProgramExits) {
  EXPECT_EXIT(UseAgainWhileExiting(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace gpuward::net
