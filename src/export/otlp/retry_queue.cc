#include "export/otlp/retry_queue.h"

#include <algorithm>

#include "base/system/random.h"

namespace gpuward::exporter::otlp {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMaxJoinedBytes = std::size_t{256} << 10;
constexpr int kFailuresBeforeWarning = 3;
constexpr std::chrono::nanoseconds kFirstBackoff = 1s;
constexpr std::chrono::nanoseconds kMaxBackoff = 30s;
constexpr std::chrono::seconds kMaxRetryAfter = 1h;

std::chrono::nanoseconds DelayAfter(int earlier_retries, std::chrono::seconds retry_after) {
  // The jitter keeps a fleet's agents from all coming back at the same moment.
  if (retry_after > 0s) return std::min(retry_after, kMaxRetryAfter) + RandomDuration(500ms);
  const auto backoff = std::min(kFirstBackoff * (1 << std::min(earlier_retries, 8)), kMaxBackoff);
  return backoff / 2 + RandomDuration(backoff / 2);
}

}  // namespace

void RetryQueue::Add(Batch batch) {
  bytes_ += batch.body.size();
  status_.pending_items += batch.items;
  const bool last_is_open = batches_.size() > (first_was_started_ ? 1U : 0U);
  if (status_.signal == OtlpSignal::kLogs && last_is_open &&
      batches_.back().body.size() + batch.body.size() <= kMaxJoinedBytes) {
    batches_.back().body += batch.body;
    batches_.back().items += batch.items;
  } else {
    if (last_is_open) batches_.back().body.shrink_to_fit();
    batches_.push_back(std::move(batch));
  }
  DropOldest();
}

const std::string* RetryQueue::Start() {
  if (batches_.empty() || first_is_under_way_) return nullptr;
  first_is_under_way_ = first_was_started_ = true;
  return &batches_.front().body;
}

std::chrono::nanoseconds RetryQueue::Finish(const Outcome& outcome) {
  using enum Outcome::Kind;
  first_is_under_way_ = false;
  status_.failures = outcome.error.empty() ? 0 : status_.failures + 1;
  if (outcome.kind == kRetry) {
    if (status_.failures >= kFailuresBeforeWarning) warning_ = outcome.error;
    return DelayAfter(retries_++, outcome.retry_after);
  }
  retries_ = 0;
  // A receiver that is too slow stays in the warning until it has caught up.
  if (!outcome.error.empty() || batches_.size() == 1) warning_ = outcome.error;
  const std::int64_t items = batches_.front().items;
  Remove(batches_.begin(),
         outcome.kind == kAccepted ? items - std::min(items, outcome.rejected_items) : 0);
  return {};
}

void RetryQueue::ForgetFailures() {
  retries_ = 0;
  status_.failures = 0;
  warning_.clear();
}

void RetryQueue::DropOldest() {
  const std::size_t under_way = first_is_under_way_ ? 1 : 0;
  while (bytes_ > kMaxBytes && batches_.size() > under_way + 1) {
    Remove(std::next(batches_.begin(), static_cast<int>(under_way)), 0);
    if (warning_.empty()) warning_ = "the receiver does not keep up, and the oldest data is lost";
  }
}

void RetryQueue::Remove(std::list<Batch>::iterator batch, std::int64_t sent_items) {
  if (batch == batches_.begin()) first_was_started_ = false;
  bytes_ -= batch->body.size();
  status_.pending_items -= batch->items;
  status_.sent_items += sent_items;
  status_.dropped_items += batch->items - sent_items;
  batches_.erase(batch);
}

}  // namespace gpuward::exporter::otlp
