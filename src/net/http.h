// HTTP requests and responses as plain values, and the few header grammars that the agent needs.
#pragma once

#include <sys/types.h>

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
  std::optional<uid_t> uid = {};  ///< Known on a Unix socket only.
};

/// The views last until the handler returns. A HEAD request comes as GET.
struct Request {
  std::string_view method;
  std::string_view path;
  std::string_view query = {};
  std::string_view host = {};
  std::string_view accept = {};
  std::string_view accept_encoding = {};
  Peer peer = {};
};

struct Response {
  int status = 200;
  std::string_view content_type = {};  ///< This and the next must be constants.
  std::string_view headers = {};       ///< Further header lines, each ending in CRLF.
  std::shared_ptr<const std::string> body;
};

/// The weight that an `Accept` or `Accept-Encoding` header gives to exactly `token`, if it lists
/// it.
std::optional<double> WeightOf(std::string_view header, std::string_view token);

/// Decoded names and values. None if an escape is malformed.
std::optional<std::vector<std::pair<std::string, std::string>>> ParseQuery(std::string_view query);

/// A `Host` header's name or address in lower case, without brackets, port or final dot.
std::string HostOf(std::string_view header);

}  // namespace gpuward::net
