// Runs the `HistoryStore` on its own thread, so that a slow disk cannot block the event loop. Call
// all methods on the event loop.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/history/history_store.h"
#include "net/background_queue.h"

namespace gpuward::agent {

class StoreWorker {
 public:
  /// `on_change` is called when `StoreError` changes.
  StoreWorker(net::EventLoop& loop, std::string path, net::Task on_change);
  /// Waits a few seconds for the last writes.
  ~StoreWorker();

  /// Calls `HistoryStore::Load`, and blocks until it returns. Call it before any work is posted.
  HistoryStore::Stored Load();

  /// Runs `work` on the thread after all work that was posted earlier, and then runs `done` on the
  /// loop. A query therefore runs after the writes that preceded it.
  void Post(std::function<void(HistoryStore&)> work, net::Task done);

  /// Returns whether the queue is so long that only urgent writes should be added.
  bool IsBusy() const { return queue_.Waiting() >= kMaxWaiting; }

  /// Returns why nothing is being stored, or an empty string if storing works.
  const std::string& StoreError() const { return store_error_; }

 private:
  static constexpr std::size_t kMaxWaiting = 64;

  net::Task on_change_;
  std::shared_ptr<HistoryStore> history_store_;
  std::string store_error_;
  net::BackgroundQueue queue_;
};

}  // namespace gpuward::agent
