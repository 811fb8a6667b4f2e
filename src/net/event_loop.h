// The event loop, with timers and sockets on it. Tasks run one at a time, so they need no locks.
// Everything here belongs to the thread that calls `Run`, and no callback runs after its object is
// destroyed.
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

/// A function that the event loop runs.
using Task = std::function<void()>;

class EventLoop {
 public:
  EventLoop();
  ~EventLoop();

  /// Runs tasks until `Stop` is called.
  void Run();
  void Stop();

  void OnSignal(int number, Task task);

  /// Returns a function that queues `task` on the loop. Any thread may call that function, even
  /// after the loop is destroyed.
  Task Waker(Task task);

  boost::asio::io_context& Context();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// Runs a task on the loop once, at the time that was set last.
class Timer {
 public:
  Timer(EventLoop& loop, Task task);

  void At(std::chrono::steady_clock::time_point time);
  void After(std::chrono::nanoseconds delay) { At(std::chrono::steady_clock::now() + delay); }

 private:
  struct State;
  std::shared_ptr<State> state_;
};

/// A connected stream socket that passes incoming bytes to a callback, and has no buffer for
/// outgoing bytes. The callbacks may destroy the channel.
class SocketChannel {
 public:
  SocketChannel(EventLoop& loop, Fd socket, std::function<void(std::string_view)> on_bytes,
                Task on_end);
  SocketChannel(const SocketChannel&) = delete;
  SocketChannel& operator=(const SocketChannel&) = delete;
  ~SocketChannel();

  /// Never waits. Returns false if not all the bytes were sent, and the channel is then unusable.
  bool Send(std::string_view bytes);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace gpuward::net
