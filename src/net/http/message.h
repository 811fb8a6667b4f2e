// HTTP requests and responses as plain values, and the few header grammars that the agent needs.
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

namespace gpuward::net {

struct Peer {
  bool local = false;             ///< On a Unix socket, or from a loopback address.
  bool to_loopback = false;       ///< It connected to a loopback address.
  std::optional<uid_t> uid = {};  ///< Known on a Unix socket only, like the groups.
  std::vector<gid_t> groups = {};
  std::string address = {};  ///< Known over TLS only.
  bool is_server = false;    ///< The fleet's, which asks over the agent's own link to it.
};

/// The views last until the handler returns. A HEAD request comes as GET.
struct Request {
  std::string_view method;
  std::string_view path;
  std::string_view query = {};
  std::string_view host = {};
  std::string_view accept = {};
  std::string_view accept_encoding = {};
  std::string_view last_event_id = {};
  std::string_view authorization = {};
  std::string_view body = {};
  Peer peer = {};
};

class Exchange;

struct Response {
  int status = 200;
  std::string_view content_type = {};  ///< This and the next must be constants.
  std::string_view headers = {};       ///< Further header lines, each ending in CRLF.
  std::shared_ptr<const std::string> body = {};
  /// If it is set, nothing is sent now. It is given the exchange, to answer when it can.
  std::function<void(std::shared_ptr<Exchange>)> later = {};
  std::chrono::nanoseconds extra_time{};  ///< That this may take beyond the usual.
};

/// A request that waits for its answer. For use on the event loop.
class Exchange {
 public:
  virtual ~Exchange() = default;

  /// One that has no body opens a stream, which lasts until the client leaves or this is dropped.
  virtual void Reply(const Response& response) = 0;

  /// Adds to the stream. False once the client has left, or has fallen too far behind.
  virtual bool Stream(std::string_view bytes) = 0;
};

/// The weight that an `Accept` or `Accept-Encoding` header gives to exactly `token`, if it lists
/// it.
std::optional<double> WeightOf(std::string_view header, std::string_view token);

/// None if an escape is malformed. In a query, `plus` is a space.
std::optional<std::string> PercentDecoded(std::string_view text, char plus = '+');

/// Decoded names and values. None if an escape is malformed.
std::optional<std::vector<std::pair<std::string, std::string>>> ParseQuery(std::string_view query);

/// "name=value", escaped for a query.
std::string Parameter(std::string_view name, std::string_view value);

/// A `Host` header's name or address in lower case, without brackets, port or final dot.
std::string HostOf(std::string_view header);

}  // namespace gpuward::net
