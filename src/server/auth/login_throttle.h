// Holds back the addresses from which wrong tokens keep coming. It reads no clock.
#pragma once

#include <map>
#include <set>
#include <string>

#include "base/time/rate_limiter.h"

namespace gpuward::server {

class LoginThrottle {
 public:
  static constexpr double kMaxFailures = 10;
  static constexpr std::chrono::seconds kTimeToForgive{6};

  /// A token that has been right here before still gets in, so that nobody is locked out by whoever
  /// shares their address. It goes by its hash.
  bool Admits(const std::string& address, const std::string& hash,
              std::chrono::nanoseconds now) const;

  void Succeed(const std::string& hash);
  void Fail(const std::string& address, const std::string& hash, std::chrono::nanoseconds now);

 private:
  std::map<std::string, RateLimiter> failures_;
  std::set<std::string> right_;
};

}  // namespace gpuward::server
