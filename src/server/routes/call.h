// One request whose caller is known, and the way in which a route answers it.
#pragma once

#include "api/shapes.h"
#include "server/auth/login_throttle.h"
#include "server/replicas/registry_sync.h"
#include "server/replicas/relay.h"

namespace gpuward::server {

using api::Refusal;
using api::RouteResult;

/// They last as long as the server.
struct Services {
  NodeRegistry& registry;
  RegistrySync& registry_sync;
  Relay& relay;
  DatabaseWorker& database_worker;
  LoginThrottle& login_throttle;
  net::BackgroundQueue&
      rendering;  ///< For answers about the whole fleet, which take too long for the loop.
  const net::Authority& authority;
  std::chrono::seconds certificate_life;
};

struct Call : std::enable_shared_from_this<Call> {
  explicit Call(const Services& all) : services(all) {}

  /// The node that the path names.
  RouteResult<std::shared_ptr<const NodeEntry>> TheNode() const;
  /// The parameter `node`. None where it is left out.
  RouteResult<std::optional<HostList>> Hosts() const;

  NodeView View(const NodeEntry& entry, bool with_gpus = false) const;

  /// The audit log's record of a change to the server's own state.
  Receipt Deed(std::string node, Action action, std::string value = {}) const;

  const Services& services;
  std::shared_ptr<net::Exchange> exchange;
  api::Arguments arguments;
  std::string name;  ///< What stands for {node} or {name} in the path, in lower case.
  std::string address;
  bool encoded = false;  ///< It takes gpuward's own encoding in place of JSON.
  bool gzip = false;
  std::chrono::nanoseconds given_at = SinceBoot();
  std::string hash;
  Token token;
};

/// What a route returns. It is a coroutine, and its `co_return` is the response.
struct Answering {
  struct promise_type : net::DetachedPromise<Answering> {
    explicit promise_type(const Call& of, const auto&...) : call(of.shared_from_this()) {}
    void return_value(const RouteResult<>& outcome) const {
      call->exchange->Reply(outcome ? *outcome : outcome.error());
    }

    std::shared_ptr<const Call> call;
  };
};

inline net::Response ResponseFor(net::Response refusal) { return refusal; }
/// The caller's mistake, or else the database's failure.
net::Response ResponseFor(const Error& error);

/// `TRY` for a route: `co_await OrRefuse(x)` gives x's value, or answers with its error.
template <typename T, typename E>
struct OrRefuse {
  explicit OrRefuse(std::expected<T, E> tried) : outcome(std::move(tried)) {}

  bool await_ready() const { return outcome.has_value(); }
  void await_suspend(std::coroutine_handle<Answering::promise_type> route) {
    route.promise().return_value(ResponseFor(std::move(outcome).error()));
    route.destroy();
  }
  T await_resume() { return *std::move(outcome); }

  std::expected<T, E> outcome;
};

/// Why a node cannot be asked anything, if that is so.
Result<> CheckConnected(const NodeView& node);

}  // namespace gpuward::server
