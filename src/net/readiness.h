// A descriptor on the event loop, for code that does its own reading and writing.
#pragma once

#include <memory>

#include "net/event_loop.h"

namespace gpuward::net {

class Readiness {
 public:
  /// `task` is called whenever the descriptor can be read or has ended. It may destroy this.
  Readiness(EventLoop& loop, Fd descriptor, Task task);
  Readiness(const Readiness&) = delete;
  Readiness& operator=(const Readiness&) = delete;
  ~Readiness();

  int Descriptor() const;

  /// Has the task called once more, as soon as the descriptor can be written.
  void AwaitRoom();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace gpuward::net
