#include "agent/sampling/attention.h"

#include "base/time.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;

constexpr auto kLease = 3s;
constexpr auto kLongestWait = 1s;

}  // namespace

Attention::Attention(net::EventLoop& loop, Sampler& sampler)
    : sampler_(sampler), deadline_(loop, [this] { Release(SinceBoot() - kLongestWait); }) {}

void Attention::Renew() {
  renewed_until_ = SinceBoot() + kLease;
  sampler_.Attend(all_);
}

void Attention::AwaitRound(net::Task then) {
  if (waiters_.empty()) deadline_.After(kLongestWait);
  waiters_.push_back({SinceBoot(), std::move(then)});
  Renew();
  sampler_.Hurry();
}

void Attention::OnPublished(const Node& node, const std::set<std::string>& held) {
  all_.clear();
  auto oldest = node.taken_at;
  for (const Gpu& gpu : node.gpus) {
    all_.insert(gpu.identity.uuid);
    if (IsUp(gpu)) oldest = std::min(oldest, gpu.sample.read_at);
  }
  sampler_.Attend(node.taken_at < renewed_until_ ? all_ : held);
  if (node.ready) Release(oldest);
}

void Attention::Release(std::chrono::nanoseconds since) {
  while (!waiters_.empty() && waiters_.front().since <= since) {
    const net::Task then = std::move(waiters_.front().then);
    waiters_.pop_front();
    then();
  }
  if (!waiters_.empty()) deadline_.After(waiters_.front().since + kLongestWait - SinceBoot());
}

}  // namespace gpuward::agent
