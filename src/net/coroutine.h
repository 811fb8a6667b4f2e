// Work of several steps on the event loop, written as one function that waits with `co_await`.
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

/// The base of a promise whose function starts at once and is waited for by nobody.
template <typename Handle>
struct DetachedPromise {
  Handle get_return_object() { return {}; }
  std::suspend_never initial_suspend() { return {}; }
  std::suspend_never final_suspend() noexcept { return {}; }
  void unhandled_exception() { std::terminate(); }
};

/// What such a function returns. Its parameters must be values, or outlive it.
struct Coroutine {
  struct promise_type : DetachedPromise<Coroutine> {
    void return_void() {}
  };
};

/// Waits for a callback. If every copy of that is dropped uncalled, as happens when the program
/// ends, the waiting function is destroyed where it stands.
template <typename T = std::monostate>
class AwaitCallback {
 public:
  using Callback = std::function<void(T)>;

  explicit AwaitCallback(std::function<void(Callback)> start) : start_(std::move(start)) {}

  bool await_ready() { return false; }
  void await_suspend(std::coroutine_handle<> waiting) {
    // The callback may come at once, and this object be gone before `start` returns.
    const auto start = std::move(start_);
    start([this, owner = std::make_shared<Owner>(waiting)](T value) {
      if (!owner->waiting) return;
      value_ = std::move(value);
      std::exchange(owner->waiting, nullptr).resume();
    });
  }
  T await_resume() { return *std::move(value_); }

 private:
  struct Owner {
    explicit Owner(std::coroutine_handle<> handle) : waiting(handle) {}
    Owner(const Owner&) = delete;
    Owner& operator=(const Owner&) = delete;
    ~Owner() {
      if (waiting) waiting.destroy();
    }
    std::coroutine_handle<> waiting;
  };

  std::function<void(Callback)> start_;
  std::optional<T> value_;
};

// NOLINTEND(readability-convert-member-functions-to-static)

/// For a function whose callback takes nothing.
inline AwaitCallback<> Until(std::function<void(std::function<void()>)> start) {
  return AwaitCallback<>(
      [start = std::move(start)](const AwaitCallback<>::Callback& go) { start([go] { go({}); }); });
}

}  // namespace gpuward::net
