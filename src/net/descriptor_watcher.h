// Watches a file descriptor for code that does its own reading and writing. Everything here belongs
// to the event loop's thread.
#pragma once

#include <memory>

#include "net/event_loop.h"

namespace gpuward::net {

class DescriptorWatcher {
 public:
  /// Calls `task` whenever the descriptor is readable or has reached end of file. `task` may
  /// destroy the watcher.
  DescriptorWatcher(EventLoop& loop, Fd descriptor, Task task);
  DescriptorWatcher(const DescriptorWatcher&) = delete;
  DescriptorWatcher& operator=(const DescriptorWatcher&) = delete;
  ~DescriptorWatcher();

  int Descriptor() const;

  /// Calls the task one extra time, as soon as the descriptor is writable.
  void AwaitWritable();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace gpuward::net
