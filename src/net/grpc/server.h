// A gRPC server on the event loop, at a path from which others may remove it.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/system/file.h"
#include "net/readiness.h"

namespace gpuward::grpc {

/// For the event loop, at once or later. It does nothing if the caller has gone.
using Reply = std::function<void(const Result<std::string>&)>;

struct Service {
  /// For every method but the next.
  std::function<void(std::string_view method, std::string_view request, Reply reply)> answer;
  /// Its callers are sent what was last announced, and all that is from then on.
  std::string_view watched_method = {};
};

class Server {
 public:
  Server(net::EventLoop& loop, std::string path, Service service);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server();

  /// Makes the socket unless it is there, and tells whether it had to. That ends all connections.
  Result<bool> Bind();

  /// Sends nothing if it is the same as the last.
  void Announce(std::string message);
  bool IsWatched() const;

 private:
  struct Connection;

  void Accept();
  void Serve(Connection& connection);
  void Dispatch(Connection& connection);

  net::EventLoop& loop_;
  std::string path_;
  Service service_;
  FileStamp bound_;
  std::string announced_;
  std::list<std::shared_ptr<Connection>> connections_;
  std::optional<net::Readiness> listener_;
};

}  // namespace gpuward::grpc
