#include "server/auth/login_throttle.h"

#include <arpa/inet.h>

#include <array>

namespace gpuward::server {
namespace {

constexpr double kMaxFailuresAtOnce = 10;
constexpr double kFailuresPerSecond = 10.0 / 60;
constexpr std::size_t kMaxRemembered = 65536;

/// An IPv6 address counts as its /64 network, because one host can use all of those addresses.
std::string NetworkOf(const std::string& address) {
  std::array<char, 16> bytes{};
  return inet_pton(AF_INET6, address.c_str(), bytes.data()) == 1 ? std::string(bytes.data(), 8)
                                                                 : address;
}

}  // namespace

bool LoginThrottle::Allows(const std::string& address, const std::string& hash,
                           std::chrono::nanoseconds now) const {
  const auto failures = failures_.find(NetworkOf(address));
  return failures == failures_.end() || failures->second.Available(now) >= 1 ||
         valid_hashes_.contains(hash);
}

void LoginThrottle::RecordSuccess(const std::string& hash) {
  if (valid_hashes_.size() == kMaxRemembered) valid_hashes_.clear();
  valid_hashes_.insert(hash);
}

void LoginThrottle::RecordFailure(const std::string& address, const std::string& hash,
                                  std::chrono::nanoseconds now) {
  valid_hashes_.erase(hash);
  if (failures_.size() == kMaxRemembered) failures_.erase(failures_.begin());
  failures_.try_emplace(NetworkOf(address), kMaxFailuresAtOnce, kFailuresPerSecond)
      .first->second.Take(now);
}

}  // namespace gpuward::server
