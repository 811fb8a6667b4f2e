// What the server's route handlers receive and return. It is for use on the server's event loop
// only.
#pragma once

#include "api/request_parameters.h"
#include "api/response.h"
#include "server/auth/login_throttle.h"
#include "server/records/record_service.h"
#include "server/repair/breaker.h"
#include "server/replicas/registry_sync.h"
#include "server/replicas/relay.h"
#include "usage/prices.h"

namespace gpuward::notify {
class Notifier;
}

namespace gpuward::server {

/// The parts of the server that handlers use. They are valid for as long as the server runs.
struct RouteServices {
  NodeRegistry& registry;
  RegistrySync& registry_sync;
  ReplicaRelay& relay;
  DatabaseWorker& database_worker;
  LoginThrottle& login_throttle;
  /// Runs work that is too slow for the event loop, such as a response about the whole fleet.
  net::BackgroundQueue& background;
  const net::CertificateAuthority& authority;
  std::chrono::seconds certificate_life;
  RecordService& records;
  const Prices& prices;
  notify::Notifier& notifier;
  RepairBreaker& breaker;
};

/// A request that has been matched to one of the server's routes. If the route needs a token, the
/// token has been checked before the handler runs. The request lives until its handler has
/// finished.
struct ServerRequest : std::enable_shared_from_this<ServerRequest> {
  explicit ServerRequest(const RouteServices& all) : services(all) {}

  Result<std::shared_ptr<const NodeEntry>> NodeInPath() const;
  /// Reads the parameter `node`. Returns nothing if the parameter is absent or is `all`.
  Result<std::optional<HostList>> Hosts() const;

  bool SeesUserNames() const { return token.role >= Role::kOperator; }

  /// Returns the node's state at this moment, without what the caller may not see.
  NodeView View(const NodeEntry& entry, bool with_gpus = false) const;

  /// Returns the audit log's record of this caller making a change to the server's own state.
  Receipt AuditRecord(std::string node, Action action, std::string value = {}) const;

  const RouteServices& services;
  std::shared_ptr<net::Responder> exchange;  ///< Sends the response to the caller.
  api::RequestParameters parameters;
  std::string path_value;  ///< The text that stands for {node} or {name}, in lower case.
  std::string address;     ///< The caller's IP address.
  bool encoded = false;    ///< The caller accepts binary records in place of JSON.
  bool gzip = false;       ///< The caller accepts a compressed response.
  std::chrono::nanoseconds received_at = SinceBoot();
  std::string token_hash;
  Token token;
};

/// The return type of a handler, which is a coroutine whose first parameter is the request. The
/// handler's `co_return` sends a response, or the problem document for an error.
struct AsyncResponse {
  struct promise_type : net::DetachedPromise<AsyncResponse> {
    explicit promise_type(const ServerRequest& of, const auto&...)
        : request(of.shared_from_this()) {}
    /// Sends the response or the error. An error with the general code `kFailed` is sent as
    /// `kDatabaseUnavailable`, because the database's errors have only that general code.
    void return_value(Result<net::HttpResponse> result) const;

    std::shared_ptr<const ServerRequest> request;
  };
};

/// The form of `TRY` for handlers. `co_await Try(result)` yields the result's value, or else sends
/// its error to the client and ends the handler.
template <typename T>
struct Try {
  explicit Try(Result<T> tried) : result(std::move(tried)) {}

  bool await_ready() const { return result.has_value(); }
  void await_suspend(std::coroutine_handle<AsyncResponse::promise_type> handler) {
    handler.promise().return_value(Failure(std::move(result).error()));
    handler.destroy();
  }
  T await_resume() { return *std::move(result); }

  Result<T> result;
};

/// Removes what an event says about a process, and the kernel's own line, which can name a process.
Event WithoutDetails(Event event);

/// Fails, and says why, if requests cannot be sent to the node.
Result<> CheckConnected(const NodeView& node);

}  // namespace gpuward::server
