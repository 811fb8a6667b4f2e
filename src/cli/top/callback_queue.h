// Carries the results of requests from worker threads to the main thread, which draws. Call every
// method on the main thread.
#pragma once

#include <functional>
#include <memory>

#include "base/system/worker.h"

namespace gpuward::cli::top {

class CallbackQueue {
 public:
  /// A callback runs inside `RunCallbacks`, so it may use whatever the main thread owns.
  using Callback = std::function<void()>;

  CallbackQueue();

  /// Runs `request` on the worker, and queues the callback that it returns. The request must own
  /// everything that it uses, because it may outlive this queue.
  void Send(Worker& worker, std::function<Callback()> request);

  /// Returns a descriptor that is readable while callbacks are queued.
  int Descriptor() const;
  void RunCallbacks();

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace gpuward::cli::top
