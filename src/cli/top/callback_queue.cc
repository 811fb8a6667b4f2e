#include "cli/top/callback_queue.h"

#include <sys/eventfd.h>

#include <mutex>
#include <vector>

#include "base/system/file.h"

namespace gpuward::cli::top {

struct CallbackQueue::Shared {
  Fd event{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
  std::mutex mutex;
  std::vector<Callback> callbacks;
};

CallbackQueue::CallbackQueue() : shared_(std::make_shared<Shared>()) {}

void CallbackQueue::Send(Worker& worker, std::function<Callback()> request) {
  worker.Post([shared = shared_, request = std::move(request)] {
    Callback callback = request();
    {
      const std::scoped_lock lock(shared->mutex);
      shared->callbacks.push_back(std::move(callback));
    }
    eventfd_write(shared->event.Get(), 1);
  });
}

int CallbackQueue::Descriptor() const { return shared_->event.Get(); }

void CallbackQueue::RunCallbacks() {
  eventfd_t count = 0;
  eventfd_read(shared_->event.Get(), &count);
  std::vector<Callback> callbacks;
  {
    const std::scoped_lock lock(shared_->mutex);
    callbacks.swap(shared_->callbacks);
  }
  for (const Callback& callback : callbacks) callback();
}

}  // namespace gpuward::cli::top
