// The ledger on a thread of its own, so that no disk can hold up the event loop.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/history/history_store.h"
#include "net/background_queue.h"

namespace gpuward::agent {

class StoreWorker {
 public:
  /// `on_change` is called when `Trouble` changes.
  StoreWorker(net::EventLoop& loop, std::string path, net::Task on_change);
  /// Waits a moment for the last writes.
  ~StoreWorker();

  /// Only before any work is posted.
  HistoryStore::Stored Load();

  /// Runs `work` on the thread, after all that was posted before, and then `done` on the loop. So
  /// whatever an answer shows has been written, if it can be.
  void Post(std::function<void(HistoryStore&)> work, net::Task done);

  /// Whether so much is waiting that only writes should be added.
  bool IsBusy() const { return errands_.Waiting() >= kMaxWaiting; }

  /// Why nothing is being stored. Empty if all is well.
  const std::string& Trouble() const { return trouble_; }

 private:
  static constexpr std::size_t kMaxWaiting = 64;

  net::Task on_change_;
  std::shared_ptr<HistoryStore> history_store_;
  std::string trouble_;
  net::BackgroundQueue errands_;
};

}  // namespace gpuward::agent
