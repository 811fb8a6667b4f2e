// Lets a sequence of asynchronous steps be written as one function that waits with `co_await`.
// Everything here runs on the event loop's thread.
#pragma once

#include <coroutine>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <variant>

namespace gpuward::net {

// NOLINTBEGIN(readability-convert-member-functions-to-static): the compiler calls them on an
// object.

/// The base of the promise type of a coroutine that starts at once, and that nobody awaits.
template <typename Handle>
struct DetachedPromise {
  Handle get_return_object() { return {}; }
  std::suspend_never initial_suspend() { return {}; }
  std::suspend_never final_suspend() noexcept { return {}; }
  void unhandled_exception() { std::terminate(); }
};

/// The return type of a coroutine that starts at once, and that nobody awaits. The coroutine's
/// parameters must be values, or must outlive it.
struct Coroutine {
  struct promise_type : DetachedPromise<Coroutine> {
    void return_void() {}
  };
};

/// Adapts a function that takes a callback, so that `co_await` yields the callback's argument. If
/// every copy of the callback is destroyed without being called, as happens when the program exits,
/// the waiting coroutine is destroyed too.
template <typename T = std::monostate>
class AwaitCallback {
 public:
  using Callback = std::function<void(T)>;

  explicit AwaitCallback(std::function<void(Callback)> start) : start_(std::move(start)) {}

  bool await_ready() { return false; }
  void await_suspend(std::coroutine_handle<> waiting) {
    // The callback may be called at once, and may destroy this object before `start` returns.
    const auto start = std::move(start_);
    start([this, owner = std::make_shared<HandleOwner>(waiting)](T value) {
      if (!owner->waiting) return;
      value_ = std::move(value);
      std::exchange(owner->waiting, nullptr).resume();
    });
  }
  T await_resume() { return *std::move(value_); }

 private:
  struct HandleOwner {
    explicit HandleOwner(std::coroutine_handle<> handle) : waiting(handle) {}
    HandleOwner(const HandleOwner&) = delete;
    HandleOwner& operator=(const HandleOwner&) = delete;
    ~HandleOwner() {
      if (waiting) waiting.destroy();
    }
    std::coroutine_handle<> waiting;
  };

  std::function<void(Callback)> start_;
  std::optional<T> value_;
};

// NOLINTEND(readability-convert-member-functions-to-static)

/// Is like `AwaitCallback`, for a callback that has no argument.
inline AwaitCallback<> Until(std::function<void(std::function<void()>)> start) {
  return AwaitCallback<>(
      [start = std::move(start)](const AwaitCallback<>::Callback& go) { start([go] { go({}); }); });
}

}  // namespace gpuward::net
