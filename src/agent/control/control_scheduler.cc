#include "agent/control/control_scheduler.h"

#include <map>

#include "base/time/clock.h"
#include "net/background_queue.h"

namespace gpuward::agent {
namespace {

class LoopScheduler final : public ControlScheduler {
 public:
  explicit LoopScheduler(net::EventLoop& loop) : loop_(loop) {}
  ~LoopScheduler() override { QueueOf(Thread::kDisk).Drain(std::chrono::seconds(2)); }

  std::function<std::chrono::nanoseconds()> Clock() const override { return SinceBoot; }

  void SetTimer(Timer timer, std::chrono::nanoseconds delay, net::Task task) override {
    tasks_[timer] = std::move(task);
    const auto fire = [this, timer] { std::exchange(tasks_[timer], {})(); };
    timers_.try_emplace(timer, loop_, fire).first->second.After(delay);
  }

  void Post(Thread thread, net::Task work, net::Task done) override {
    QueueOf(thread).Post(std::move(work), std::move(done));
  }

  std::size_t Unfinished(Thread thread) const override {
    return queues_.contains(thread) ? queues_.at(thread).Waiting() : 0;
  }

 private:
  net::BackgroundQueue& QueueOf(Thread thread) {
    return queues_.try_emplace(thread, loop_).first->second;
  }

  net::EventLoop& loop_;
  std::map<Thread, net::BackgroundQueue> queues_;
  std::map<Timer, net::Task> tasks_;
  std::map<Timer, net::Timer> timers_;
};

}  // namespace

std::unique_ptr<ControlScheduler> MakeControlScheduler(net::EventLoop& loop) {
  return std::make_unique<LoopScheduler>(loop);
}

}  // namespace gpuward::agent
