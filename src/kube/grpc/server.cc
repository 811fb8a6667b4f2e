#include "kube/grpc/server.h"

#include <sys/socket.h>

#include <algorithm>

#include "kube/grpc/session.h"

namespace gpuward::kube::grpc {
namespace {

constexpr std::size_t kMostConnections = 16;  // Kubelet makes one.

}  // namespace

struct Server::Connection {
  Connection(Server& server, Fd accepted)
      : socket(server.loop_, std::move(accepted), [this, &server] { server.Serve(*this); }),
        session(Session::Role::kServer, socket.Descriptor()) {}

  net::Readiness socket;
  Session session;
  std::vector<CallId> watchers;
};

Server::Server(net::EventLoop& loop, Fd listener, Service service)
    : loop_(loop),
      service_(std::move(service)),
      listener_(loop, std::move(listener), [this] { Accept(); }) {}

Server::~Server() = default;

void Server::Announce(std::string message) {
  if (message == announced_) return;
  announced_ = std::move(message);
  for (auto next = connections_.begin(); next != connections_.end();) {
    Connection& connection = *next++;
    for (const CallId watcher : connection.watchers) connection.session.Send(watcher, announced_);
    Serve(connection);
  }
}

bool Server::IsWatched() const {
  return std::ranges::any_of(connections_, [](const Connection& c) { return !c.watchers.empty(); });
}

void Server::Accept() {
  Fd accepted(accept4(listener_.Descriptor(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (accepted && connections_.size() < kMostConnections)
    Serve(connections_.emplace_back(*this, std::move(accepted)));
}

void Server::Serve(Connection& connection) {
  Session& session = connection.session;
  for (std::vector<Request> requests; session.Transfer();) {
    requests = session.TakeRequests();
    if (requests.empty()) {
      std::erase_if(connection.watchers, [&](CallId call) { return !session.IsOpen(call); });
      if (session.HasUnsent()) connection.socket.AwaitRoom();
      return;
    }
    for (const auto& [call, method, message] : requests) {
      if (method == service_.watched_method) {
        connection.watchers.push_back(call);
        session.Send(call, announced_);
        continue;
      }
      const Result<std::string> answer = service_.answer(method, message);
      if (answer) session.Send(call, *answer);
      session.Finish(call, answer ? Result<>() : Failure(answer.error()));
    }
  }
  connections_.remove_if([&](const Connection& other) { return &other == &connection; });
}

}  // namespace gpuward::kube::grpc
