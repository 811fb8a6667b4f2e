#include "server/gate.h"

#include <arpa/inet.h>

#include <array>

namespace gpuward::server {
namespace {

constexpr std::size_t kMostRemembered = 65536;

/// One host has a whole /64 of IPv6.
std::string NetworkOf(const std::string& address) {
  std::array<char, 16> bytes{};
  return inet_pton(AF_INET6, address.c_str(), bytes.data()) == 1 ? std::string(bytes.data(), 8)
                                                                 : address;
}

}  // namespace

bool Gate::Admits(const std::string& address, const std::string& hash,
                  std::chrono::nanoseconds now) const {
  const auto failures = failures_.find(NetworkOf(address));
  return failures == failures_.end() || failures->second.Left(now) >= 1 || right_.contains(hash);
}

void Gate::Succeed(const std::string& hash) {
  if (right_.size() == kMostRemembered) right_.clear();
  right_.insert(hash);
}

void Gate::Fail(const std::string& address, const std::string& hash, std::chrono::nanoseconds now) {
  right_.erase(hash);
  if (failures_.size() == kMostRemembered) failures_.erase(failures_.begin());
  failures_.try_emplace(NetworkOf(address), kMostFailures, 1 / Seconds(kTimeToForgive))
      .first->second.Take(now);
}

}  // namespace gpuward::server
