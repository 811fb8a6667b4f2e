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
  /// Handles each call that has a single response, which is a call of any method other than
  /// `watched_method`.
  std::function<void(std::string_view method, std::string_view request, ReplyCallback reply)>
      answer;
  /// Names the one method whose calls stay open, so that a client can watch for changes, as kubelet
  /// does with ListAndWatch. A watching client receives the last message that was passed to
  /// `RpcServer::Announce`, and then each later message. The name is empty if there is no such
  /// method.
  std::string_view watched_method = {};
};

/// Listens on the socket at `path`, once `Bind` has been called, and passes calls to an
/// `RpcService`.
class RpcServer {
 public:
  RpcServer(net::EventLoop& loop, std::string path, RpcService service);
  RpcServer(const RpcServer&) = delete;
  RpcServer& operator=(const RpcServer&) = delete;
  ~RpcServer();

  /// Creates the socket, unless this server's socket is still in place. Kubelet deletes the socket
  /// when kubelet restarts. Returns true if a new socket was created, which closes all connections.
  Result<bool> Bind();

  /// Sends the message to each client that is watching, and keeps it for clients that start to
  /// watch later. A message that equals the previous message is not sent.
  void Announce(std::string message);

  /// Whether any client is watching, that is, has a call of `watched_method` open.
  bool IsWatched() const;

 private:
  struct AcceptedSession;

  void Accept();
  void Serve(AcceptedSession& connection);
  void Dispatch(AcceptedSession& connection);

  net::EventLoop& loop_;
  std::string path_;
  RpcService service_;
  FileStamp bound_;  // Identifies the socket file that `Bind` created.
  std::string announced_;
  std::list<std::shared_ptr<AcceptedSession>> connections_;
  std::optional<net::DescriptorWatcher> listener_;
};

}  // namespace gpuward::grpc
