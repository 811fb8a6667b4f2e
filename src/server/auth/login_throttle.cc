#include "server/auth/login_throttle.h"

#include <arpa/inet.h>

#include <array>

namespace gpuward::server {
namespace {

constexpr std::size_t kMaxRemembered = 65536;

/// One host has a whole /64 of IPv6.
std::string NetworkOf(const std::string& address) {
  std::array<char, 16> bytes{};
  return inet_pton(AF_INET6, address.c_str(), bytes.data()) == 1 ? std::string(bytes.data(), 8)
                                                                 : address;
}

}  // namespace

bool LoginThrottle::Admits(const std::string& address, const std::string& hash,
                           std::chrono::nanoseconds now) const {
  const auto failures = failures_.find(NetworkOf(address));
  return failures == failures_.end() || failures->second.Left(now) >= 1 || right_.contains(hash);
}

void LoginThrottle::Succeed(const std::string& hash) {
  if (right_.size() == kMaxRemembered) right_.clear();
  right_.insert(hash);
}

void LoginThrottle::Fail(const std::string& address, const std::string& hash,
                         std::chrono::nanoseconds now) {
  right_.erase(hash);
  if (failures_.size() == kMaxRemembered) failures_.erase(failures_.begin());
  failures_.try_emplace(NetworkOf(address), kMaxFailures, 1 / Seconds(kTimeToForgive))
      .first->second.Take(now);
}

}  // namespace gpuward::server
