// Slows down the guessing of tokens, by blocking an address from which wrong tokens keep coming. It
// reads no clock. Use it from one thread at a time.
#pragma once

#include <map>
#include <set>
#include <string>

#include "base/time/rate_limiter.h"

namespace gpuward::server {

/// Each method identifies a token by the hash of its text.
class LoginThrottle {
 public:
  /// Returns whether the token may be tried. A token that has worked before is always allowed, so
  /// that nobody is locked out by another user of the same address.
  bool Allows(const std::string& address, const std::string& hash,
              std::chrono::nanoseconds now) const;

  void RecordSuccess(const std::string& hash);
  void RecordFailure(const std::string& address, const std::string& hash,
                     std::chrono::nanoseconds now);

 private:
  std::map<std::string, RateLimiter> failures_;
  std::set<std::string> valid_hashes_;
};

}  // namespace gpuward::server
