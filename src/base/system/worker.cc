#include "base/system/worker.h"

#include <condition_variable>
#include <deque>
#include <mutex>
#include <utility>

#include "base/system/signal_blocker.h"

namespace gpuward {

struct Worker::Queue {
  void Run() {
    std::unique_lock lock(mutex);
    for (;;) {
      posted.wait(lock, [&] { return closed || !tasks.empty(); });
      if (closed) return;
      std::function<void()> task = std::move(tasks.front());
      tasks.pop_front();
      running = true;
      lock.unlock();
      task();
      task = nullptr;
      lock.lock();
      running = false;
      finished.notify_all();
    }
  }

  std::mutex mutex;
  std::condition_variable posted;
  std::condition_variable finished;
  std::deque<std::function<void()>> tasks;
  bool started = false;
  bool running = false;
  bool closed = false;
};

Worker::Worker() : queue_(std::make_shared<Queue>()) {}

Worker::~Worker() {
  const std::scoped_lock lock(queue_->mutex);
  queue_->closed = true;
  queue_->posted.notify_one();
}

void Worker::Post(std::function<void()> task) {
  {
    const std::scoped_lock lock(queue_->mutex);
    queue_->tasks.push_back(std::move(task));
  }
  queue_->posted.notify_one();
  if (!std::exchange(queue_->started, true)) {
    ThreadWithoutSignals([queue = queue_] { queue->Run(); }).detach();
  }
}

void Worker::PostReplacingPending(std::function<void()> task) {
  {
    const std::scoped_lock lock(queue_->mutex);
    queue_->tasks.clear();
  }
  Post(std::move(task));
}

bool Worker::Drain(std::chrono::milliseconds timeout) {
  std::unique_lock lock(queue_->mutex);
  return queue_->finished.wait_for(lock, timeout,
                                   [&] { return queue_->tasks.empty() && !queue_->running; });
}

}  // namespace gpuward
