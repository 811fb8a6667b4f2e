// A thread for work that may block, such as a disk write or a directory service look-up.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace gpuward {

/// Runs tasks one at a time, in order. Use it from one thread. Destroying it never waits, so a task
/// may outlive it and must own all that it touches.
class Worker {
 public:
  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  void Post(std::function<void()> task);

  /// Posts a task in place of all that have not begun: for writes where only the latest counts.
  void Supersede(std::function<void()> task);

  /// Waits until no task is left, and tells whether that happened in time.
  bool Drain(std::chrono::milliseconds timeout);

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;
};

}  // namespace gpuward
