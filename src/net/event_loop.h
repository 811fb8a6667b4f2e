// One sequence of tasks in place of locks. Everything here belongs to the thread that calls `Run`,
// and no callback runs after its object is destroyed.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string_view>

#include "base/system/file.h"

namespace boost::asio {
class io_context;
}

namespace gpuward::net {

using Task = std::function<void()>;

class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  void Run();
  void Stop();

  void OnSignal(int number, Task task);

  /// A function that queues `task`. Any thread may call it, even once the loop is gone.
  Task Waker(Task task);

  boost::asio::io_context& Context();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

class Timer {
 public:
  Timer(EventLoop& loop, Task task);

  /// Replaces the time set before.
  void At(std::chrono::steady_clock::time_point time);
  void After(std::chrono::nanoseconds delay) { At(std::chrono::steady_clock::now() + delay); }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// A connected stream socket. Its callbacks may destroy it.
class Channel {
 public:
  Channel(EventLoop& loop, Fd socket, std::function<void(std::string_view)> on_bytes, Task on_end);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  /// Never waits. False if not all of it went, after which the stream is of no more use.
  bool Send(std::string_view bytes);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace gpuward::net
