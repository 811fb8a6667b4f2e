// How answers get from the threads that wait for them to the one that draws.
#pragma once

#include <functional>
#include <memory>

#include "base/system/worker.h"

namespace gpuward::cli::top {

class Inbox {
 public:
  /// Runs on the thread that calls `Deliver`, and so may touch what that thread owns.
  using Delivery = std::function<void()>;

  Inbox();

  /// `request` runs on the worker, and must own all that it touches.
  void Send(Worker& worker, std::function<Delivery()> request);

  /// Readable while there is something to deliver.
  int Descriptor() const;
  void Deliver();

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace gpuward::cli::top
