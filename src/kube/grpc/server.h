// A gRPC server on the event loop.
#pragma once

#include <functional>
#include <list>
#include <string>
#include <string_view>

#include "base/error.h"
#include "net/readiness.h"

namespace gpuward::kube::grpc {

struct Service {
  /// For every method but the next.
  std::function<Result<std::string>(std::string_view method, std::string_view request)> answer;
  /// Its callers are sent what was last announced, and all that is from then on.
  std::string_view watched_method;
};

class Server {
 public:
  Server(net::EventLoop& loop, Fd listener, Service service);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// Sends nothing if it is the same as the last.
  void Announce(std::string message);
  bool IsWatched() const;

 private:
  struct Connection;

  void Accept();
  void Serve(Connection& connection);

  net::EventLoop& loop_;
  Service service_;
  std::string announced_;
  std::list<Connection> connections_;
  net::Readiness listener_;
};

}  // namespace gpuward::kube::grpc
