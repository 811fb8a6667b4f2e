// Closer reading of the GPUs, for as long as somebody is measuring.
#pragma once

#include <deque>
#include <set>
#include <string>

#include "agent/sampling/sampler.h"

namespace gpuward::agent {

class Attention {
 public:
  Attention(net::EventLoop& loop, Sampler& sampler);

  /// Has every GPU glanced at for the next few seconds.
  void Renew();

  /// Calls `then` once each GPU has been read after this moment, or a second has passed. That gives
  /// a measurement an exact beginning and end. Calls come in the order asked.
  void AwaitRound(net::Task then);

  /// For each snapshot. `held` are the GPUs that have a job.
  void OnPublished(const Node& node, const std::set<std::string>& held);

 private:
  struct Waiter {
    std::chrono::nanoseconds since;
    net::Task then;
  };

  /// Calls those that have waited since this time or longer.
  void Release(std::chrono::nanoseconds since);

  Sampler& sampler_;
  std::set<std::string> all_;
  std::chrono::nanoseconds renewed_until_{};
  std::deque<Waiter> waiters_;
  net::Timer deadline_;
};

}  // namespace gpuward::agent
