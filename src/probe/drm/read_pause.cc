#include "probe/drm/read_pause.h"

#include <algorithm>

namespace gpuward::probe::drm {
namespace {

using namespace std::chrono_literals;

// This is longer than a job's gaps between steps, which must not interrupt its monitoring.
constexpr auto kIdleBeforePause = 3s;
// The kernel rounds its timer up to a whole second, and the suspended state appears a moment later.
constexpr auto kMargin = 2s;
constexpr auto kMaxSleepDelay = 60s;
constexpr auto kMaxRetryDelay = 120s;

}  // namespace

bool ReadPause::IsDue(bool idle, Duration now) {
  idle_since_ = idle ? std::optional(idle_since_.value_or(now)) : std::nullopt;
  return idle && now - *idle_since_ >= kIdleBeforePause && now >= not_before_;
}

bool ReadPause::Begin(std::optional<std::chrono::milliseconds> delay, Duration now) {
  idle_since_.reset();
  if (delay && *delay <= kMaxSleepDelay) until_ = now + *delay + kMargin;
  return until_.has_value();
}

bool ReadPause::Continues(Duration now) {
  if (until_ && now >= *until_) {
    until_.reset();
    not_before_ = now + retry_delay_;
    retry_delay_ = std::min<Duration>(2 * retry_delay_, kMaxRetryDelay);
  }
  return until_.has_value();
}

void ReadPause::Interrupt() { until_.reset(); }

}  // namespace gpuward::probe::drm
