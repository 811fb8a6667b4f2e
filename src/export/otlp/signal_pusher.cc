#include "export/otlp/signal_pusher.h"

#include <sys/socket.h>

#include "base/log.h"
#include "base/system/message_channel.h"
#include "base/system/process.h"
#include "export/otlp/sender_messages.h"

namespace gpuward::exporter::otlp {

SignalPusher::SignalPusher(net::EventLoop& loop, OtlpSignal signal, std::string sysroot)
    : loop_(loop), sysroot_(std::move(sysroot)), queue_(signal), retry_timer_(loop, [this] {
        awaits_timer_ = false;
        SendNext();
      }) {}

void SignalPusher::SetTarget(const OtlpTarget& target) {
  const bool has_changed = std::exchange(target_, target) != target;
  // With nothing to send, no later success would withdraw the warning.
  if (has_changed || queue_.Status().pending_items == 0) queue_.ForgetFailures();
  if (has_changed && awaits_timer_) retry_timer_.After({});
}

void SignalPusher::Push(Batch batch) {
  if (batch.items == 0) return;
  queue_.Add(std::move(batch));
  SendNext();
}

void SignalPusher::SendNext() {
  const std::string* body = awaits_timer_ ? nullptr : queue_.Start();
  if (!body) return;
  if (const Result<> started = child_ ? Result<>() : StartChild(); !started) {
    Finish({Outcome::Kind::kRetry, started.error().message});
    return;
  }
  awaits_child_ = true;
  child_->Send(EncodeSendRequest({target_, sysroot_, *body}));
}

Result<> SignalPusher::StartChild() {
  auto [ours, theirs] = TRY(MakeSocketPair());
  TRY(Spawn({.arguments = {PathBesideProgram("gpuward-fleet"), std::string(kSenderArgument)},
             .channel = theirs.Get(),
             .dies_with_parent = true}));
  const auto on_message = [this](std::string_view message) {
    if (!std::exchange(awaits_child_, false)) return;
    const Result<Outcome> outcome = DecodeOutcome(message);
    Finish(outcome ? *outcome : Outcome{Outcome::Kind::kRetry, MessageWithHint(outcome.error())});
  };
  const auto on_end = [this](const std::string&) {
    if (std::exchange(awaits_child_, false))
      Finish({Outcome::Kind::kRetry, "the process that sends it has ended without an answer"});
    child_.reset();
  };
  child_ =
      std::make_unique<net::FramedConnection>(net::PlainStream(loop_, AF_UNIX, std::move(ours)),
                                              MessageChannel::kMaxMessageBytes, on_message, on_end);
  return {};
}

void SignalPusher::Finish(const Outcome& outcome) {
  const std::string_view signal = EnumName(queue_.Status().signal);
  // A remark may differ each time, so only the first one for each kind of error is logged.
  if (!outcome.remark.empty() && std::exchange(logged_error_, outcome.error) != outcome.error)
    LogWarning("the receiver of OTLP {} says: {}", signal, outcome.remark);
  const std::chrono::nanoseconds delay = queue_.Finish(outcome);
  if (!queue_.Warning().empty()) {
    has_warned_ = true;
  } else if (outcome.error.empty() && std::exchange(has_warned_, false)) {
    LogInfo("OTLP {} are being delivered again", signal);
    logged_error_.reset();
  }
  if (queue_.Status().pending_items == 0) return;
  awaits_timer_ = true;
  retry_timer_.After(delay);
}

}  // namespace gpuward::exporter::otlp
