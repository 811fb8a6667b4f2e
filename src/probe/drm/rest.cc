#include "probe/drm/rest.h"

#include <algorithm>

namespace gpuward::probe::drm {
namespace {

using namespace std::chrono_literals;

// Longer than a job's pauses between steps, which must not blind its monitoring.
constexpr auto kIdleBeforeRest = 3s;
// The kernel rounds its timer up to a whole second, and suspending takes a moment to show.
constexpr auto kMargin = 2s;
constexpr auto kLongestDelay = 60s;
constexpr auto kLongestPause = 120s;

}  // namespace

bool Rest::IsDue(bool idle, Duration now) {
  idle_since_ = idle ? std::optional(idle_since_.value_or(now)) : std::nullopt;
  return idle && now - *idle_since_ >= kIdleBeforeRest && now >= not_before_;
}

bool Rest::Begin(std::optional<std::chrono::milliseconds> delay, Duration now) {
  idle_since_.reset();
  if (delay && *delay <= kLongestDelay) until_ = now + *delay + kMargin;
  return until_.has_value();
}

bool Rest::Lasts(Duration now) {
  if (until_ && now >= *until_) {
    until_.reset();
    not_before_ = now + pause_;
    pause_ = std::min<Duration>(2 * pause_, kLongestPause);
  }
  return until_.has_value();
}

void Rest::Interrupt() { until_.reset(); }

}  // namespace gpuward::probe::drm
