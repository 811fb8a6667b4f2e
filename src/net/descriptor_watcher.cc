#include "net/descriptor_watcher.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

namespace gpuward::net {

using boost::asio::posix::stream_descriptor;
using boost::system::error_code;

struct DescriptorWatcher::State : std::enable_shared_from_this<State> {
  State(EventLoop& loop, Fd fd, Task on_ready)
      : descriptor(loop.Context(), fd.Release()), task(std::move(on_ready)) {}

  void AwaitReadable() {
    descriptor.async_wait(stream_descriptor::wait_read, [self = shared_from_this()](error_code) {
      if (self->descriptor.is_open()) self->task();
      if (self->descriptor.is_open()) self->AwaitReadable();
    });
  }

  stream_descriptor descriptor;
  Task task;
  bool awaits_writable = false;
};

DescriptorWatcher::DescriptorWatcher(EventLoop& loop, Fd descriptor, Task task)
    : state_(std::make_shared<State>(loop, std::move(descriptor), std::move(task))) {
  state_->AwaitReadable();
}

DescriptorWatcher::~DescriptorWatcher() {
  error_code ignored;
  ignored = state_->descriptor.close(ignored);
}

int DescriptorWatcher::Descriptor() const { return state_->descriptor.native_handle(); }

void DescriptorWatcher::AwaitWritable() {
  if (std::exchange(state_->awaits_writable, true)) return;
  state_->descriptor.async_wait(stream_descriptor::wait_write, [state = state_](error_code) {
    state->awaits_writable = false;
    if (state->descriptor.is_open()) state->task();
  });
}

}  // namespace gpuward::net
