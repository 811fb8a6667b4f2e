// Sends blocking HTTPS requests with libcurl. One thread at a time may use a client. Only the
// programs that link the target `https` can use this file.
#pragma once

#include <memory>
#include <vector>

#include "net/http/client.h"
#include "net/tls/socket.h"

namespace gpuward::net {

/// A client of one service, which may have several replicas. It keeps its connection between
/// requests, and moves on to the next replica when it cannot connect. It uses no proxy and no
/// .netrc file, follows no redirect, and trusts only what its `TlsContext` trusts.
class HttpsClient {
 public:
  HttpsClient(TlsContext context, std::vector<ServerAddress> servers);

  /// A copy makes a connection of its own.
  HttpsClient(const HttpsClient& other) : HttpsClient(other.context_, other.servers_) {}
  HttpsClient& operator=(const HttpsClient&) = delete;

  /// Sends a request and returns the response, whatever its status. Each line of `headers` ends in
  /// CRLF. If the connection breaks, the request is sent once more, so it must be safe to repeat.
  /// `timeout` applies to each attempt. An error's `system_code` is `ECONNABORTED` if the request
  /// may have reached a server.
  Result<ClientResponse> Send(std::string_view method, std::string_view target,
                              std::string_view headers, std::string_view body,
                              std::chrono::nanoseconds timeout);

  using OnBody = std::function<void(std::string_view)>;

  /// Sends a GET. If the status is 200, the body goes to `on_body` as it arrives, and not into the
  /// response. The request is not repeated if the body breaks off.
  Result<ClientResponse> GetStreaming(std::string_view target, std::string_view headers,
                                      std::chrono::nanoseconds timeout, const OnBody& on_body);

  /// Whether the last request was sent twice, so that a server may have received it twice.
  bool WasSentTwice() const { return times_sent_ > 1; }

 private:
  struct Transfer;

  Result<ClientResponse> Perform(Transfer transfer);

  TlsContext context_;
  std::vector<ServerAddress> servers_;  // The server that last accepted a connection is first.
  std::unique_ptr<void, void (*)(void*)> curl_;
  int times_sent_ = 0;
};

}  // namespace gpuward::net
