#include "agent/fleet/record_sender.h"

#include <algorithm>

#include "base/system/random.h"

namespace gpuward::agent {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

// One fault often saves several changes in quick succession, which then share a batch.
constexpr auto kSendDelay = 50ms;
constexpr auto kAnswerTimeout = 60s;
constexpr nanoseconds kMinProgressPeriod = 1s;
constexpr nanoseconds kMaxProgressPeriod = 1h;
constexpr nanoseconds kMaxRetryDelay = 30s;

}  // namespace

RecordSender::RecordSender(net::EventLoop& loop, StoreWorker& store_worker,
                           FleetConnection& connection)
    : store_worker_(store_worker),
      connection_(connection),
      timer_(loop, [this] { ReadNextBatch(); }) {}

void RecordSender::SetNodeName(const std::string& node) {
  request_.node = node;
  // If this fails, `NextBatch` tries again before anything is sent.
  store_worker_.Post(
      [node](HistoryStore& history_store) { std::ignore = history_store.SetNodeName(node); },
      [] {});
}

void RecordSender::Start(bool simulated) {
  Stop();
  request_.after.reset();
  simulated_ = simulated;
  started_ = true;
  progress_period_ = kMinProgressPeriod;
  progress_sent_at_ = {};
  timer_.After(0s);
}

void RecordSender::Stop() {
  started_ = busy_ = false;
  ++attempt_;
}

void RecordSender::SendSoon() {
  if (!std::exchange(changed_, true) && !busy_) timer_.After(kSendDelay);
}

void RecordSender::ReadNextBatch() {
  if (!started_ || !connection_.IsConnected()) return;
  busy_ = true;
  changed_ = false;
  request_.with_progress = request_.after && SinceBoot() - progress_sent_at_ >= progress_period_;
  if (request_.with_progress) {
    // A shorter first period spreads out the nodes that have all reconnected at the same time.
    const bool is_first = progress_sent_at_ == nanoseconds();
    progress_sent_at_ = SinceBoot() - (is_first ? RandomDuration(progress_period_) : 0s);
  }
  const auto batch = std::make_shared<Result<wire::RecordBatch>>();
  store_worker_.Post(
      [batch, request = request_](HistoryStore& history_store) {
        *batch = history_store.NextBatch(request);
      },
      [this, batch, attempt = ++attempt_] {
        if (attempt == attempt_) Send(std::move(*batch));
      });
}

void RecordSender::Send(Result<wire::RecordBatch> batch) {
  // The agent already warns that its database cannot be used.
  if (!batch) {
    RetryLater();
    return;
  }
  if (request_.after && batch->through == batch->after) {
    busy_ = false;
    timer_.After(changed_ ? kSendDelay : progress_sent_at_ + progress_period_ - SinceBoot());
    return;
  }
  batch->simulated = simulated_;
  connection_.Send({.records = *std::move(batch)});
  timer_.After(kAnswerTimeout);
}

void RecordSender::OnAck(const wire::RecordAck& ack) {
  progress_period_ = std::clamp(ack.progress_period, kMinProgressPeriod, kMaxProgressPeriod);
  if (!ack.stored_through) {
    RetryLater();
    return;
  }
  request_.after = ack.stored_through;
  timer_.After(0s);
}

// The period grows with the fleet, so a large fleet also retries more slowly.
void RecordSender::RetryLater() {
  const nanoseconds delay = std::min(progress_period_, kMaxRetryDelay);
  timer_.After(delay + RandomDuration(delay));
}

}  // namespace gpuward::agent
