#include "net/event_loop.h"

#include <sys/socket.h>

#include <array>
#include <map>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>

namespace gpuward::net {

namespace asio = boost::asio;
using boost::system::error_code;

struct EventLoop::State {
  void AwaitSignal() {
    signals.async_wait([this](error_code error, int number) {
      if (error) return;
      AwaitSignal();
      handlers.at(number)();
    });
  }

  asio::io_context context{1};
  asio::signal_set signals{context};
  std::map<int, Task> handlers;
};

EventLoop::EventLoop() : state_(std::make_shared<State>()) { state_->AwaitSignal(); }
EventLoop::~EventLoop() = default;

void EventLoop::Run() { state_->context.run(); }
void EventLoop::Stop() { state_->context.stop(); }

void EventLoop::OnSignal(int number, Task task) {
  state_->handlers[number] = std::move(task);
  state_->signals.add(number);
}

Task EventLoop::Waker(Task task) {
  return [weak = std::weak_ptr(state_), task = std::move(task)] {
    if (const auto state = weak.lock()) asio::post(state->context, task);
  };
}

asio::io_context& EventLoop::Context() { return state_->context; }

struct Timer::State {
  asio::steady_timer timer;
  Task task;
  // Identifies the latest wait, because Asio cannot cancel a wait that has already expired.
  std::uint64_t wait_id = 0;
};

Timer::Timer(EventLoop& loop, Task task)
    : state_(std::make_shared<State>(asio::steady_timer(loop.Context()), std::move(task))) {}

void Timer::At(std::chrono::steady_clock::time_point time) {
  state_->timer.expires_at(time);
  state_->timer.async_wait([weak = std::weak_ptr(state_), wait_id = ++state_->wait_id](error_code) {
    const auto state = weak.lock();
    if (state && state->wait_id == wait_id) state->task();
  });
}

struct SocketChannel::State : std::enable_shared_from_this<State> {
  explicit State(asio::io_context& context) : socket(context) {}

  void Read() {
    socket.async_read_some(asio::buffer(block),
                           [self = shared_from_this()](error_code error, std::size_t size) {
                             self->Deliver(error, size);
                           });
  }

  void Deliver(error_code error, std::size_t size) {
    if (!socket.is_open()) return;
    if (error) {
      on_end();
      return;
    }
    on_bytes({block.data(), size});
    if (socket.is_open()) Read();
  }

  asio::posix::stream_descriptor socket;
  std::function<void(std::string_view)> on_bytes;
  Task on_end;
  std::array<char, 32768> block{};
};

SocketChannel::SocketChannel(EventLoop& loop, Fd socket,
                             std::function<void(std::string_view)> on_bytes, Task on_end)
    : state_(std::make_shared<State>(loop.Context())) {
  state_->socket.assign(socket.Release());
  state_->on_bytes = std::move(on_bytes);
  state_->on_end = std::move(on_end);
  state_->Read();
}

SocketChannel::~SocketChannel() {
  error_code ignored;
  ignored = state_->socket.close(ignored);
}

bool SocketChannel::Send(std::string_view bytes) {
  return send(state_->socket.native_handle(), bytes.data(), bytes.size(),
              MSG_DONTWAIT | MSG_NOSIGNAL) == std::ssize(bytes);
}

}  // namespace gpuward::net
