// Work that may block, done in order on a thread of its own, with the outcome back on the loop.
#pragma once

#include <deque>

#include "base/system/worker.h"
#include "net/coroutine.h"
#include "net/event_loop.h"

namespace gpuward::net {

/// The work may outlive this object, so it must own all that it touches.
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

  /// Gives `done` what `work` returns.
  template <typename Work>
  void Fetch(Work work, std::function<void(std::invoke_result_t<Work>)> done) {
    const auto outcome = std::make_shared<std::optional<std::invoke_result_t<Work>>>();
    Post([outcome, work = std::move(work)] { outcome->emplace(work()); },
         [outcome, done = std::move(done)] { done(std::move(**outcome)); });
  }

  /// The same for `co_await`.
  template <typename Work>
  auto Run(Work work) {
    return AwaitCallback<std::invoke_result_t<Work>>(
        [this, work = std::move(work)](auto done) { this->Fetch(work, std::move(done)); });
  }

  std::size_t Waiting() const { return done_.size(); }
  bool Drain(std::chrono::milliseconds timeout) { return worker_.Drain(timeout); }

 private:
  Task finish_;
  std::deque<Task> done_;  // What they hold belongs to the loop, so they never leave it.
  Worker worker_;
};

}  // namespace gpuward::net
