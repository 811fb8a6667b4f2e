// Delivers one message from a short-lived child process, so that the agent and the server need no
// HTTP client of their own. Use it on the event loop's thread. The program must reap its children.
#pragma once

#include <list>

#include "net/coroutine.h"
#include "net/event_loop.h"
#include "wire/notify/records.h"

namespace gpuward::notify {

/// With this as its only argument, gpuward-fleet reads a `DeliveryRequest` on its stdin, and writes
/// either `kDeliveredReply` or an error on its stdout.
inline constexpr std::string_view kDeliverArgument = "--deliver-notification";
inline constexpr std::string_view kDeliveredReply = "delivered";

class DeliveryProcesses {
 public:
  explicit DeliveryProcesses(net::EventLoop& loop) : loop_(loop) {}

  /// Returns an object to `co_await` for the outcome. An error holds no part of the URL.
  net::AwaitCallback<Result<>> Deliver(const wire::DeliveryRequest& request);

 private:
  struct Child {
    std::function<void(Result<>)> done;
    std::string reply = {};
    std::unique_ptr<net::SocketChannel> output = {};
  };

  void Start(const std::string& request, std::function<void(Result<>)> done);

  net::EventLoop& loop_;
  std::list<Child> children_;
};

}  // namespace gpuward::notify
