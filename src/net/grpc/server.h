// A gRPC server on a Unix socket. The server and its callbacks run on the event loop's thread.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/system/file.h"
#include "net/descriptor_watcher.h"

namespace gpuward::grpc {

/// Ends a call with an encoded response or an error. A handler may call it at once or later. It
/// does nothing if the client has disconnected.
using ReplyCallback = std::function<void(const Result<std::string>&)>;

/// The methods that a server offers.
struct RpcService {
  /// Handles every method except `watched_method`.
  std::function<void(std::string_view method, std::string_view request, ReplyCallback reply)>
      answer;
  /// Names a streaming method. Its callers receive the last message that was passed to `Announce`,
  /// and then each later one.
  std::string_view watched_method = {};
};

class RpcServer {
 public:
  RpcServer(net::EventLoop& loop, std::string path, RpcService service);
  RpcServer(const RpcServer&) = delete;
  RpcServer& operator=(const RpcServer&) = delete;
  ~RpcServer();

  /// Creates the socket, unless this server's socket is still in place. Kubelet deletes the socket
  /// when it restarts. Returns true if a new socket was created, which closes all connections.
  Result<bool> Bind();

  /// Sends the message to each caller of `watched_method`, unless it equals the previous message.
  void Announce(std::string message);

  /// Whether a call of `watched_method` is open.
  bool IsWatched() const;

 private:
  struct AcceptedSession;

  void Accept();
  void Serve(AcceptedSession& connection);
  void Dispatch(AcceptedSession& connection);

  net::EventLoop& loop_;
  std::string path_;
  RpcService service_;
  FileStamp bound_;
  std::string announced_;
  std::list<std::shared_ptr<AcceptedSession>> connections_;
  std::optional<net::DescriptorWatcher> listener_;
};

}  // namespace gpuward::grpc
