#include "notify/delivery_schedule.h"

namespace gpuward::notify {
namespace {

using namespace std::chrono_literals;
using Time = DeliverySchedule::Time;

// A message waits until no incident has come for a moment, so that one fault makes one message.
constexpr Time kQuietTime = 1s;
constexpr Time kMaxWait = 2s;
constexpr std::size_t kManyNodes = 3;
constexpr Time kFirstPause = 5s;
constexpr Time kFirstRetryDelay = 1s;
constexpr Time kMaxDelay = 1min;

}  // namespace

void DeliverySchedule::OnQueued(Time now) {
  if (!first_queued_at_) first_queued_at_ = now;
  last_queued_at_ = now;
}

void DeliverySchedule::OnDelivered(Time now, std::size_t nodes) {
  if (now > not_before_ + kMaxDelay) pause_ = {};
  pause_ = nodes < kManyNodes ? Time() : std::clamp(2 * pause_, kFirstPause, kMaxDelay);
  not_before_ = now + pause_;
  retry_delay_ = {};
  first_queued_at_.reset();
  if (nodes > 0) limiter_.Take(now);
}

void DeliverySchedule::OnFailed(Time now) {
  retry_delay_ = std::clamp(2 * retry_delay_, kFirstRetryDelay, kMaxDelay);
  not_before_ = now + retry_delay_;
}

Time DeliverySchedule::DueAt(Time now) const {
  const Time gathered =
      std::min(last_queued_at_ + kQuietTime, first_queued_at_.value_or(last_queued_at_) + kMaxWait);
  return std::max({gathered, not_before_, limiter_.Available(now) < 1 ? now + 1s : Time()});
}

}  // namespace gpuward::notify
