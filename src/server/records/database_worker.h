// Runs work on the `FleetStore` on a thread of its own, so that a slow database cannot block the
// event loop. Call it on the event loop's thread, where the results arrive too.
#pragma once

#include <memory>

#include "net/background_queue.h"
#include "server/records/fleet_store.h"

namespace gpuward::server {

/// Each piece of work is a function that takes a `FleetStore&`. The pieces run in the order in
/// which they were queued.
class DatabaseWorker {
 public:
  DatabaseWorker(net::EventLoop& loop, std::shared_ptr<FleetStore> database)
      : database_(std::move(database)), queue_(loop) {}
  ~DatabaseWorker() { queue_.Drain(std::chrono::seconds(3)); }

  /// Returns an object to `co_await` for the result of `work`.
  template <typename Work>
  auto Run(Work work) {
    return queue_.Run(WithDatabase(std::move(work)));
  }

  /// Calls `done` with the result of `work`.
  template <typename Work>
  void Fetch(Work work, std::function<void(std::invoke_result_t<Work, FleetStore&>)> done) {
    queue_.Fetch(WithDatabase(std::move(work)), std::move(done));
  }

 private:
  template <typename Work>
  auto WithDatabase(Work work) {
    return [database = database_, work = std::move(work)] { return work(*database); };
  }

  std::shared_ptr<FleetStore> database_;
  net::BackgroundQueue queue_;
};

}  // namespace gpuward::server
