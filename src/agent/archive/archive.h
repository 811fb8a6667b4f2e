// The ledger on a thread of its own, so that no disk can hold up the event loop.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "agent/archive/ledger.h"
#include "net/errands.h"

namespace gpuward::agent {

class Archive {
 public:
  /// `on_change` is called when `Trouble` changes.
  Archive(net::EventLoop& loop, std::string path, net::Task on_change);
  /// Waits a moment for the last writes.
  ~Archive();

  /// Only before any work is posted.
  Ledger::Stored Load();

  /// Runs `work` on the thread, after all that was posted before, and then `done` on the loop. So
  /// whatever an answer shows has been written, if it can be.
  void Post(std::function<void(Ledger&)> work, net::Task done);

  /// Whether so much is waiting that only writes should be added.
  bool IsBusy() const { return errands_.Waiting() >= kMostWaiting; }

  /// Why nothing is being stored. Empty if all is well.
  const std::string& Trouble() const { return trouble_; }

 private:
  static constexpr std::size_t kMostWaiting = 64;

  net::Task on_change_;
  std::shared_ptr<Ledger> ledger_;
  std::string trouble_;
  net::Errands errands_;
};

}  // namespace gpuward::agent
