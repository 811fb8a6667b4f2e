// A thread for work that may block, such as a disk write or a directory service look-up.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

namespace gpuward {

/// Runs tasks on a background thread, one at a time and in order. Call its methods from one thread.
/// The destructor drops the tasks that have not started, and does not wait for a running task. A
/// task may therefore outlive the worker, and must own everything that it uses.
class Worker {
 public:
  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  void Post(std::function<void()> task);

  /// Drops the tasks that have not started, and posts this task. Use it for writes where only the
  /// latest one matters.
  void PostReplacingPending(std::function<void()> task);

  /// Waits until all tasks have finished. Returns false on timeout.
  bool Drain(std::chrono::milliseconds timeout);

 private:
  struct Queue;
  std::shared_ptr<Queue> queue_;
};

}  // namespace gpuward
