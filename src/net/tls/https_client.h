// Blocking HTTPS requests to any one of a service's replicas, over a connection that is kept.
#pragma once

#include <optional>
#include <vector>

#include "net/http/client.h"
#include "net/tls/socket.h"

namespace gpuward::net {

class HttpsClient {
 public:
  HttpsClient(TlsContext context, std::vector<Endpoint> servers)
      : context_(std::move(context)), servers_(std::move(servers)) {}

  /// A copy makes a connection of its own.
  HttpsClient(const HttpsClient& other) : context_(other.context_), servers_(other.servers_) {}
  HttpsClient& operator=(const HttpsClient&) = delete;

  /// `headers` are whole lines. A request whose connection breaks is sent once more, so it must be
  /// safe to repeat. The error's code is `ECONNABORTED` if it may have arrived.
  Result<Reply> Ask(std::string_view method, std::string_view target, std::string_view headers,
                    std::string_view body, std::chrono::nanoseconds timeout);

  using OnBody = std::function<void(std::string_view)>;

  /// A GET whose body, if the status is 200, goes to `on_body` as it comes. It is not sent again.
  Result<Reply> Follow(std::string_view target, std::string_view headers,
                       std::chrono::nanoseconds timeout, const OnBody& on_body);

  /// Whether the last request was sent again, after a first try that may have arrived.
  bool AskedTwice() const { return asked_twice_; }

 private:
  Result<> Connect();
  Result<Reply> Exchange(std::string_view request, Deadline deadline, const OnBody& on_body = {});

  TlsContext context_;
  std::vector<Endpoint> servers_;  // The one that last answered is first.
  std::optional<TlsSocket> socket_;
  bool asked_twice_ = false;
};

}  // namespace gpuward::net
