// Parses and escapes the parts of URLs, with Boost.URL. Any thread may call these functions.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

namespace gpuward::net {

/// The default port of a fleet's server.
inline constexpr std::uint16_t kServerPort = 9491;

/// The host and port of a server to connect to.
struct ServerAddress {
  /// Returns "host:port", with brackets around an IPv6 address.
  std::string Text() const;

  std::string host;  ///< A name or a numeric address, without brackets.
  std::uint16_t port;
};

/// Parses a comma-separated list of "https://host:port". The scheme and the port may be left out.
Result<std::vector<ServerAddress>> ParseServers(std::string_view text,
                                                std::uint16_t default_port = kServerPort);

/// Returns the name or address in a `Host` header in lower case, without brackets, port or final
/// dot. A malformed header is returned whole, so that it matches no host.
std::string HostOf(std::string_view header);

/// Escapes every byte except letters, digits and "-".
std::string PercentEncoded(std::string_view text);

/// Decodes escapes such as "%20". Returns nothing if an escape is malformed.
std::optional<std::string> PercentDecoded(std::string_view text, bool plus_is_space = false);

/// Returns "name=value" for a query, with the value escaped.
std::string QueryParameter(std::string_view name, std::string_view value);

/// Returns the decoded names and values of a query or a form, or nothing if an escape is malformed.
std::optional<std::vector<std::pair<std::string, std::string>>> ParseQuery(std::string_view query);

}  // namespace gpuward::net
