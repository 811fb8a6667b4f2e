// Runs blocking work off the event loop. Call every method on the loop's thread.
#pragma once

#include <deque>

#include "base/system/worker.h"
#include "net/coroutine.h"
#include "net/event_loop.h"

namespace gpuward::net {

/// Runs pieces of work in order on a thread of its own, and then calls each one's `done` on the
/// loop. The work may outlive the queue, so it must own everything that it touches.
class BackgroundQueue {
 public:
  explicit BackgroundQueue(EventLoop& loop)
      : finish_(loop.Waker([this] {
          const Task next = std::move(done_.front());
          done_.pop_front();
          next();
        })) {}

  void Post(Task work, Task done) {
    done_.push_back(std::move(done));
    worker_.Post([work = std::move(work), finish = finish_] {
      work();
      finish();
    });
  }

  /// Is like `Post`, and passes the result of `work` to `done`.
  template <typename Work>
  void Fetch(Work work, std::function<void(std::invoke_result_t<Work>)> done) {
    const auto outcome = std::make_shared<std::optional<std::invoke_result_t<Work>>>();
    Post([outcome, work = std::move(work)] { outcome->emplace(work()); },
         [outcome, done = std::move(done)] { done(std::move(**outcome)); });
  }

  /// Returns an object whose `co_await` runs `work` and yields its result.
  template <typename Work>
  auto Run(Work work) {
    return AwaitCallback<std::invoke_result_t<Work>>(
        [this, work = std::move(work)](auto done) { this->Fetch(work, std::move(done)); });
  }

  /// Returns how many pieces of work have been posted and have not had their `done` called yet.
  std::size_t Waiting() const { return done_.size(); }

  /// Blocks until all posted work has run. Returns false if the time ran out first.
  bool Drain(std::chrono::milliseconds timeout) { return worker_.Drain(timeout); }

 private:
  Task finish_;
  std::deque<Task> done_;  // These capture the loop's objects, so they stay on its thread.
  Worker worker_;
};

}  // namespace gpuward::net
