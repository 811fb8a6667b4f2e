#include "net/grpc/server.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/system/unix_socket.h"
#include "net/grpc/session.h"

namespace gpuward::grpc {
namespace {

constexpr std::size_t kMaxConnections = 16;  // Kubelet needs only one.

}  // namespace

struct RpcServer::AcceptedSession : std::enable_shared_from_this<AcceptedSession> {
  AcceptedSession(RpcServer& server, Fd accepted)
      : socket(server.loop_, std::move(accepted), [this, &server] { server.Serve(*this); }),
        session(RpcSession::Role::kServer, socket.Descriptor()) {}

  net::DescriptorWatcher socket;
  RpcSession session;
  std::vector<CallId> watchers;
  bool dispatching = false;
};

RpcServer::RpcServer(net::EventLoop& loop, std::string path, RpcService service)
    : loop_(loop), path_(std::move(path)), service_(std::move(service)) {}

RpcServer::~RpcServer() {
  if (bound_ && ReadFileStamp(path_) == bound_) unlink(path_.c_str());
}

Result<bool> RpcServer::Bind() {
  if (bound_ && ReadFileStamp(path_) == bound_) return false;
  connections_.clear();
  bound_ = {};
  listener_.emplace(loop_, TRY(ListenUnix(path_)), [this] { Accept(); });
  chmod(path_.c_str(), 0600);
  bound_ = ReadFileStamp(path_);
  return true;
}

void RpcServer::Announce(std::string message) {
  if (message == announced_) return;
  announced_ = std::move(message);
  for (auto next = connections_.begin(); next != connections_.end();) {
    AcceptedSession& connection = **next++;
    for (const CallId watcher : connection.watchers) connection.session.Send(watcher, announced_);
    Serve(connection);
  }
}

bool RpcServer::IsWatched() const {
  return std::ranges::any_of(connections_, [](const auto& c) { return !c->watchers.empty(); });
}

void RpcServer::Accept() {
  Fd accepted(accept4(listener_->Descriptor(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (accepted && connections_.size() < kMaxConnections)
    Serve(
        *connections_.emplace_back(std::make_shared<AcceptedSession>(*this, std::move(accepted))));
}

void RpcServer::Serve(AcceptedSession& connection) {
  RpcSession& session = connection.session;
  for (; session.Transfer(); Dispatch(connection)) {
    if (session.HasRequests()) continue;
    std::erase_if(connection.watchers, [&](CallId call) { return !session.IsOpen(call); });
    if (session.HasUnsent()) connection.socket.AwaitWritable();
    return;
  }
  connections_.remove_if([&](const auto& other) { return other.get() == &connection; });
}

void RpcServer::Dispatch(AcceptedSession& connection) {
  connection.dispatching = true;
  for (const auto& [call, method, message] : connection.session.TakeRequests()) {
    if (!method.empty() && method == service_.watched_method) {
      connection.watchers.push_back(call);
      connection.session.Send(call, announced_);
      continue;
    }
    service_.answer(
        method, message,
        [this, call, weak = connection.weak_from_this()](const Result<std::string>& answer) {
          const auto caller = weak.lock();
          if (!caller) return;
          if (answer) caller->session.Send(call, *answer);
          caller->session.Finish(call, answer ? Result<>() : Failure(answer.error()));
          if (!caller->dispatching) Serve(*caller);
        });
  }
  connection.dispatching = false;
}

}  // namespace gpuward::grpc
