// Closer reading of the GPUs, for as long as somebody is measuring.
#pragma once

#include <deque>
#include <set>
#include <string>

#include "agent/sampling/sampler.h"

namespace gpuward::agent {

class FastSampling {
 public:
  static constexpr std::chrono::seconds kDefaultTimeout{1};
  /// Long enough for a slow driver's round, and for a GPU that hangs to be called unresponsive.
  static constexpr std::chrono::seconds kTimeoutOfJobs{5};

  /// `publish` makes a snapshot at once.
  FastSampling(net::EventLoop& loop, Sampler& sampler, net::Task publish);

  /// Has every GPU glanced at for the next few seconds.
  void Renew();

  /// Calls `then` once each GPU has been read after this moment, which gives a measurement an exact
  /// beginning and end. Failing that, it is called at a snapshot after a second, or while rounds
  /// are slow after `timeout`. Calls with the same patience come in the order asked.
  void AwaitRound(net::Task then, std::chrono::nanoseconds timeout = kDefaultTimeout);

  /// For each snapshot. `held` are the GPUs that have a job.
  void OnPublished(const Node& node, const std::set<std::string>& held);

 private:
  struct Waiter {
    std::chrono::nanoseconds since;
    std::chrono::nanoseconds give_up_at;
    net::Task then;
  };

  /// Calls those that have waited since `read_at` or longer, and those whose patience is at an end.
  void Release(std::chrono::nanoseconds read_at, std::chrono::nanoseconds now);
  void SetDeadline();

  Sampler& sampler_;
  std::set<std::string> all_;
  std::chrono::nanoseconds renewed_until_{};
  std::deque<Waiter> waiters_;
  net::Timer deadline_;
};

}  // namespace gpuward::agent
