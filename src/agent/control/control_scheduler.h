// The clock, the timers and the background threads that the controller uses. They are behind an
// interface so that tests can play out minutes of waiting on one thread, in no time.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "net/coroutine.h"
#include "net/event_loop.h"

namespace gpuward::agent {

/// Use it from the event loop's thread only. Callbacks run on that thread, never during the call
/// that sets them, and never after this object is destroyed.
class ControlScheduler {
 public:
  enum class Timer { kPoll, kOperatorPause, kQueue };
  /// Each kind of blocking work has its own thread, so that a hang delays no other kind.
  enum class Thread { kDisk, kProbe, kUserLookup };

  virtual ~ControlScheduler() = default;

  /// Returns a function that reads the time since boot. Any thread may call it, at any time.
  virtual std::function<std::chrono::nanoseconds()> Clock() const = 0;

  /// Calls `task` once after `delay`. The call replaces the timer's earlier task and delay.
  virtual void SetTimer(Timer timer, std::chrono::nanoseconds delay, net::Task task) = 0;

  /// Runs `work` on the thread after all earlier work there, and then calls `done`. The work may
  /// outlive this object, so it must own everything that it touches.
  virtual void Post(Thread thread, net::Task work, net::Task done) = 0;
  /// Returns how much of the work posted to the thread has not finished.
  virtual std::size_t Unfinished(Thread thread) const = 0;

  /// Like `Post`, for `co_await`, which then returns the work's result.
  template <typename Work>
  auto Run(Thread thread, Work work) {
    using Value = std::invoke_result_t<Work>;
    return net::AwaitCallback<Value>([this, thread, work = std::move(work)](auto done) {
      const auto value = std::make_shared<std::optional<Value>>();
      Post(
          thread, [value, work] { value->emplace(work()); },
          [value, done = std::move(done)] { done(std::move(**value)); });
    });
  }
};

/// Returns the real scheduler. Its destructor waits up to 2 seconds for writes to the disk.
std::unique_ptr<ControlScheduler> MakeControlScheduler(net::EventLoop& loop);

}  // namespace gpuward::agent
