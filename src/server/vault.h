// The records on a thread of their own, so that no database can hold up the event loop.
#pragma once

#include <memory>

#include "net/errands.h"
#include "server/records.h"

namespace gpuward::server {

/// Work is given the `Records`, and runs after all that came before it.
class Vault {
 public:
  Vault(net::EventLoop& loop, std::shared_ptr<Records> records)
      : records_(std::move(records)), errands_(loop) {}
  ~Vault() { errands_.Drain(std::chrono::seconds(3)); }

  /// For `co_await`.
  template <typename Work>
  auto Run(Work work) {
    return errands_.Run(Bound(std::move(work)));
  }

  template <typename Work>
  void Fetch(Work work, std::function<void(std::invoke_result_t<Work, Records&>)> done) {
    errands_.Fetch(Bound(std::move(work)), std::move(done));
  }

 private:
  template <typename Work>
  auto Bound(Work work) {
    return [records = records_, work = std::move(work)] { return work(*records); };
  }

  std::shared_ptr<Records> records_;
  net::Errands errands_;
};

}  // namespace gpuward::server
