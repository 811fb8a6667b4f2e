// The records on a thread of their own, so that no database can hold up the event loop.
#pragma once

#include <memory>

#include "net/background_queue.h"
#include "server/records/fleet_store.h"

namespace gpuward::server {

/// Work is given the `FleetStore`, and runs after all that came before it.
class DatabaseWorker {
 public:
  DatabaseWorker(net::EventLoop& loop, std::shared_ptr<FleetStore> records)
      : records_(std::move(records)), errands_(loop) {}
  ~DatabaseWorker() { errands_.Drain(std::chrono::seconds(3)); }

  /// For `co_await`.
  template <typename Work>
  auto Run(Work work) {
    return errands_.Run(Bound(std::move(work)));
  }

  template <typename Work>
  void Fetch(Work work, std::function<void(std::invoke_result_t<Work, FleetStore&>)> done) {
    errands_.Fetch(Bound(std::move(work)), std::move(done));
  }

 private:
  template <typename Work>
  auto Bound(Work work) {
    return [records = records_, work = std::move(work)] { return work(*records); };
  }

  std::shared_ptr<FleetStore> records_;
  net::BackgroundQueue errands_;
};

}  // namespace gpuward::server
