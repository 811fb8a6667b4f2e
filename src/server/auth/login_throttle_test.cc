#include "server/auth/login_throttle.h"

#include <gtest/gtest.h>

#include "stated.h"

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kNow = 1h;

struct LoginThrottleTest : testing::Test {
  void UseUpAttempts(const std::string& address) {
    for (std::size_t left = Limit("Wrong tokens"); left > 0; --left) {
      EXPECT_TRUE(throttle.Allows(address, "wrong", kNow));
      throttle.RecordFailure(address, "wrong", kNow);
    }
  }

  LoginThrottle throttle;
};

TEST_F(LoginThrottleTest, ABlockedAddressGetsOneMoreAttemptEverySixSeconds) {
  UseUpAttempts("10.0.0.1");
  EXPECT_FALSE(throttle.Allows("10.0.0.1", "new", kNow + 5900ms));
  EXPECT_TRUE(throttle.Allows("10.0.0.1", "new", kNow + 6100ms));
  throttle.RecordFailure("10.0.0.1", "new", kNow + 6100ms);
  EXPECT_FALSE(throttle.Allows("10.0.0.1", "newer", kNow + 6100ms));
}

TEST_F(LoginThrottleTest, ATokenThatHasWorkedIsAllowedUntilItFails) {
  throttle.RecordSuccess("known");
  UseUpAttempts("10.0.0.1");
  EXPECT_TRUE(throttle.Allows("10.0.0.1", "known", kNow));
  throttle.RecordFailure("10.0.0.1", "known", kNow);
  EXPECT_FALSE(throttle.Allows("10.0.0.1", "known", kNow));
}

TEST_F(LoginThrottleTest, ABlockCoversOneIpv4AddressOrOneIpv6Network) {
  UseUpAttempts("10.0.0.1");
  UseUpAttempts("2001:db8::1");
  EXPECT_TRUE(throttle.Allows("10.0.0.2", "new", kNow));
  EXPECT_FALSE(throttle.Allows("2001:db8::2", "new", kNow));
  EXPECT_TRUE(throttle.Allows("2001:db8:0:1::1", "new", kNow));
}

}  // namespace
}  // namespace gpuward::server
