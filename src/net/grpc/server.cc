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

struct Server::AcceptedSession : std::enable_shared_from_this<AcceptedSession> {
  AcceptedSession(Server& server, Fd accepted)
      : socket(server.loop_, std::move(accepted), [this, &server] { server.Serve(*this); }),
        session(Session::Role::kServer, socket.Descriptor()) {}

  net::DescriptorWatcher socket;
  Session session;
  std::vector<CallId> watchers;
  bool dispatching = false;
};

Server::Server(net::EventLoop& loop, std::string path, Service service)
    : loop_(loop), path_(std::move(path)), service_(std::move(service)) {}

Server::~Server() {
  if (bound_ && StampOf(path_) == bound_) unlink(path_.c_str());
}

Result<bool> Server::Bind() {
  if (bound_ && StampOf(path_) == bound_) return false;
  connections_.clear();
  bound_ = {};
  listener_.emplace(loop_, TRY(ListenUnix(path_)), [this] { Accept(); });
  chmod(path_.c_str(), 0600);
  bound_ = StampOf(path_);
  return true;
}

void Server::Announce(std::string message) {
  if (message == announced_) return;
  announced_ = std::move(message);
  for (auto next = connections_.begin(); next != connections_.end();) {
    AcceptedSession& connection = **next++;
    for (const CallId watcher : connection.watchers) connection.session.Send(watcher, announced_);
    Serve(connection);
  }
}

bool Server::IsWatched() const {
  return std::ranges::any_of(connections_, [](const auto& c) { return !c->watchers.empty(); });
}

void Server::Accept() {
  Fd accepted(accept4(listener_->Descriptor(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (accepted && connections_.size() < kMaxConnections)
    Serve(
        *connections_.emplace_back(std::make_shared<AcceptedSession>(*this, std::move(accepted))));
}

void Server::Serve(AcceptedSession& connection) {
  Session& session = connection.session;
  for (; session.Transfer(); Dispatch(connection)) {
    if (session.HasRequests()) continue;
    std::erase_if(connection.watchers, [&](CallId call) { return !session.IsOpen(call); });
    if (session.HasUnsent()) connection.socket.AwaitWritable();
    return;
  }
  connections_.remove_if([&](const auto& other) { return other.get() == &connection; });
}

void Server::Dispatch(AcceptedSession& connection) {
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
