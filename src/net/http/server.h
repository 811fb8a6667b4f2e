// An HTTP/1.1 server on the event loop, in which no client can hold up another.
#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "base/system/file.h"
#include "net/event_loop.h"
#include "net/http/message.h"
#include "net/stream.h"

namespace gpuward::net {

inline constexpr std::size_t kLargestHeader = std::size_t{8} * 1024;
inline constexpr std::size_t kLargestBody = std::size_t{16} * 1024;
/// For each listener. One more closes the connection that has been quiet for longest.
inline constexpr std::size_t kMaxConnections = 400;
inline constexpr std::chrono::seconds kTimeToSendRequest{5};
inline constexpr std::chrono::seconds kTimeToTakeResponse{15};
inline constexpr std::chrono::seconds kTimeBetweenRequests{120};
/// How far the reader of a stream may fall behind.
inline constexpr std::size_t kLargestBacklog = std::size_t{1} << 20;

struct HttpHandlers {
  std::function<Response(const Request&)> answer;
  /// The response to what never became a request. `code` names the cause.
  std::function<Response(int status, std::string_view code, std::string_view detail)> refuse;
  Task on_connect = [] {};
};

class HttpServer {
 public:
  /// Takes a listening TCP or Unix socket, or none if all connections come through `Serve`.
  HttpServer(EventLoop& loop, Fd listener, HttpHandlers handlers);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  ~HttpServer();

  void Serve(std::unique_ptr<Stream> stream, Peer peer);

 private:
  class Listener;
  class Connection;
  std::shared_ptr<Listener> listener_;
};

}  // namespace gpuward::net
