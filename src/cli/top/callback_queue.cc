#include "cli/top/callback_queue.h"

#include <sys/eventfd.h>

#include <mutex>
#include <vector>

#include "base/system/file.h"

namespace gpuward::cli::top {

struct Inbox::Shared {
  Fd bell{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};
  std::mutex mutex;
  std::vector<Delivery> deliveries;
};

Inbox::Inbox() : shared_(std::make_shared<Shared>()) {}

void Inbox::Send(Worker& worker, std::function<Delivery()> request) {
  worker.Post([shared = shared_, request = std::move(request)] {
    Delivery delivery = request();
    {
      const std::scoped_lock lock(shared->mutex);
      shared->deliveries.push_back(std::move(delivery));
    }
    eventfd_write(shared->bell.Get(), 1);
  });
}

int Inbox::Descriptor() const { return shared_->bell.Get(); }

void Inbox::Deliver() {
  eventfd_t rings = 0;
  eventfd_read(shared_->bell.Get(), &rings);
  std::vector<Delivery> deliveries;
  {
    const std::scoped_lock lock(shared_->mutex);
    deliveries.swap(shared_->deliveries);
  }
  for (const Delivery& delivery : deliveries) delivery();
}

}  // namespace gpuward::cli::top
