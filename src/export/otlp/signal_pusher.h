// Delivers one signal's requests in order, through a child process that it starts when it first has
// something to send. No method waits, and the agent needs no HTTP client of its own. Use it on the
// event loop's thread. The program must reap its children.
#pragma once

#include "export/otlp/retry_queue.h"
#include "net/framed_connection.h"

namespace gpuward::exporter::otlp {

class SignalPusher {
 public:
  SignalPusher(net::EventLoop& loop, OtlpSignal signal, std::string sysroot);
  SignalPusher(const SignalPusher&) = delete;
  SignalPusher& operator=(const SignalPusher&) = delete;

  /// Call it before `Push`, and after each reload. What is waiting goes to the new target.
  void SetTarget(const OtlpTarget& target);

  void Push(Batch batch);

  const RetryQueue& Queue() const { return queue_; }

 private:
  void SendNext();
  Result<> StartChild();
  void Finish(const Outcome& outcome);

  net::EventLoop& loop_;
  std::string sysroot_;
  OtlpTarget target_;
  RetryQueue queue_;
  std::unique_ptr<net::FramedConnection> child_;
  bool awaits_child_ = false;
  bool awaits_timer_ = false;
  bool has_warned_ = false;  // The log has a warning, and no later word of a recovery.
  net::Timer retry_timer_;
  std::optional<std::string> logged_error_;  // The error that came with the last logged remark.
};

}  // namespace gpuward::exporter::otlp
