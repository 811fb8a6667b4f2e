// The requests and responses of gpuward's HTTP servers, as plain values. Handlers use them on the
// event loop's thread.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "net/url.h"

namespace gpuward::net {

/// What the server knows about the client that sent a request.
struct HttpPeer {
  bool local = false;             ///< The client is on a Unix socket, or has a loopback address.
  bool to_loopback = false;       ///< The client connected to a loopback address.
  std::optional<uid_t> uid = {};  ///< The user and the groups are known only on a Unix socket.
  std::vector<gid_t> groups = {};
  std::string address = {};      ///< The client's address is filled in only over TLS.
  bool is_fleet_server = false;  ///< The fleet's server sent the request over the fleet connection.
};

/// A request as a handler sees it. The views are valid until the handler returns. A HEAD request
/// arrives with the method GET.
struct HttpRequest {
  std::string_view method;
  std::string_view path;
  std::string_view query = {};
  std::string_view host = {};
  std::string_view accept = {};
  std::string_view accept_encoding = {};
  std::string_view last_event_id = {};
  std::string_view authorization = {};
  std::string_view body = {};
  HttpPeer peer = {};
};

class Responder;

/// What a handler returns: either the response itself, or a function that will respond later.
struct HttpResponse {
  int status = 200;
  std::string_view content_type = {};  ///< The type and `headers` must be string constants.
  std::string_view headers = {};       ///< Further header lines, each ending in CRLF.
  std::shared_ptr<const std::string> body = {};
  /// If this function is set, the server sends nothing yet. It calls the function with an object
  /// through which the handler responds when it is ready.
  std::function<void(std::shared_ptr<Responder>)> deferred = {};
  std::chrono::nanoseconds extra_time{};  ///< Extends the timeout of a deferred response.
};

/// Sends the response to one request after its handler has returned.
class Responder {
 public:
  virtual ~Responder() = default;

  /// Sends the response. A response with a null body opens a stream, which lasts until the client
  /// disconnects or this object is destroyed.
  virtual void Reply(const HttpResponse& response) = 0;

  /// Appends to the stream. Returns false once the client has disconnected or is too far behind.
  virtual bool Stream(std::string_view bytes) = 0;
};

/// Returns the weight ("q") that an `Accept` or `Accept-Encoding` header gives to `token`, or
/// nothing if the header does not list it. Wildcards do not match.
std::optional<double> AcceptWeightOf(std::string_view header, std::string_view token);

}  // namespace gpuward::net
