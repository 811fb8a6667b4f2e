#include "agent/sampling/fast_sampling.h"

#include <algorithm>
#include <utility>

#include "base/time/clock.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr auto kLease = 3s;
constexpr auto kLookPeriod = 200ms;

}  // namespace

FastSampling::FastSampling(net::EventLoop& loop, Sampler& sampler, net::Task publish)
    : sampler_(sampler), deadline_(loop, std::move(publish)) {}

void FastSampling::Renew() {
  renewed_until_ = SinceBoot() + kLease;
  sampler_.Attend(all_);
}

void FastSampling::AwaitRound(net::Task then, std::chrono::nanoseconds timeout) {
  const auto now = SinceBoot();
  waiters_.push_back({now, now + timeout, std::move(then)});
  if (waiters_.size() == 1) SetDeadline();
  Renew();
  sampler_.Hurry();
}

void FastSampling::OnPublished(const Node& node, const std::set<std::string>& held) {
  all_.clear();
  auto oldest = node.taken_at;
  for (const Gpu& gpu : node.gpus) {
    all_.insert(gpu.identity.uuid);
    if (IsUp(gpu) && !gpu.sample.suspended) oldest = std::min(oldest, gpu.sample.read_at);
  }
  sampler_.Attend(node.taken_at < renewed_until_ ? all_ : held);
  Release(node.ready ? oldest : 0ns, node.taken_at);
}

void FastSampling::Release(std::chrono::nanoseconds read_at, std::chrono::nanoseconds now) {
  if (waiters_.empty()) return;
  // A card that is being left alone to fall asleep is not read again, however long one waits.
  const bool slow = sampler_.RoundsAreSlow();
  std::vector<net::Task> due;
  for (Waiter& waiter : std::exchange(waiters_, {})) {
    if (waiter.since <= read_at ||
        now >= (slow ? waiter.give_up_at : waiter.since + kDefaultTimeout)) {
      due.push_back(std::move(waiter.then));
    } else {
      waiters_.push_back(std::move(waiter));
    }
  }
  SetDeadline();
  for (const net::Task& then : due) then();
}

void FastSampling::SetDeadline() {
  const auto now = std::chrono::steady_clock::now();
  deadline_.At(waiters_.empty() ? Time::max()
                                : now + std::max<std::chrono::nanoseconds>(
                                            waiters_.front().since + kDefaultTimeout - SinceBoot(),
                                            kLookPeriod));
}

}  // namespace gpuward::agent
