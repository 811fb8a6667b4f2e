// An HTTP/1.1 server in which no client can delay another. The server and its handlers run on the
// event loop's thread.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "base/system/file.h"
#include "net/event_loop.h"
#include "net/http/message.h"
#include "net/stream.h"

namespace gpuward::net {

inline constexpr std::size_t kMaxHeaderBytes = std::size_t{8} * 1024;
inline constexpr std::size_t kMaxBodyBytes = std::size_t{16} * 1024;
/// A server that has this many connections closes the longest idle one to accept another.
inline constexpr std::size_t kMaxConnections = 400;
inline constexpr std::chrono::seconds kRequestTimeout{5};
inline constexpr std::chrono::seconds kResponseTimeout{15};
inline constexpr std::chrono::seconds kIdleTimeout{120};
/// The server disconnects the reader of a stream that falls this many bytes behind.
inline constexpr std::size_t kMaxBacklogBytes = std::size_t{1} << 20;

/// The functions through which a program answers its server's clients.
struct HttpHandlers {
  std::function<HttpResponse(const HttpRequest&)> answer;
  /// Makes the response to a request that is malformed, too large or too slow. `code` names which.
  std::function<HttpResponse(int status, std::string_view code, std::string_view detail)> refuse;
  Task on_connect = [] {};
};

class HttpServer {
 public:
  /// `listener` is a listening TCP or Unix socket. It is empty if all connections come from
  /// `Serve`.
  HttpServer(EventLoop& loop, Fd listener, HttpHandlers handlers);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  /// Serves a connection that the caller has accepted.
  void Serve(std::unique_ptr<Stream> stream, HttpPeer peer);

 private:
  class Listener;
  class ClientConnection;
  std::shared_ptr<Listener> listener_;
};

}  // namespace gpuward::net
