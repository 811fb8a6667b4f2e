#include "net/url.h"

// This compiles Boost.URL into this file, which saves every program a shared library to load.
#include <boost/url/src.hpp>

#include "base/text/strings.h"

namespace gpuward::net {
namespace {

namespace urls = boost::urls;

struct HostAndPort {
  std::string host;  ///< It is in lower case, and has no brackets and no final dot.
  std::optional<std::string> port;
};

/// Returns nothing if the text is not "host" or "host:port".
std::optional<HostAndPort> ParseHostAndPort(std::string_view text) {
  // Boost 1.81 refuses a name that starts like an IPv4 address, such as 10.0.0.1.example.org. A
  // letter in front prevents that, and is dropped below just as an opening bracket is.
  const std::string padded = (text.starts_with('[') ? "" : "x") + Lower(text);
  const auto parsed = urls::parse_authority(padded);
  if (!parsed || parsed->has_userinfo() || parsed->host_type() == urls::host_type::ipvfuture)
    return std::nullopt;
  std::string host(parsed->encoded_host().substr(1));
  if (host.ends_with(']') || host.ends_with('.')) host.pop_back();
  return HostAndPort{std::move(host), parsed->has_port()
                                          ? std::optional(std::string(parsed->port()))
                                          : std::nullopt};
}

}  // namespace

std::string ServerAddress::Text() const {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

Result<std::vector<ServerAddress>> ParseServers(std::string_view text, std::uint16_t default_port) {
  constexpr std::string_view kScheme = "https://";
  std::vector<ServerAddress> servers;
  for (const std::string_view item : Split(text, ',')) {
    // This error does not quote the address, because the address could hold a password.
    if (item.contains('@'))
      return BadInput("a server's address takes no user or password", "use --token-file");
    std::string_view address = Trim(item);
    if (Lower(address).starts_with(kScheme)) address.remove_prefix(kScheme.size());
    if (address.ends_with('/')) address.remove_suffix(1);
    const auto [host, written_port] = ParseHostAndPort(address).value_or(HostAndPort());
    const auto port = written_port ? ParseInteger(*written_port) : default_port;
    // A URL's host may hold more characters than a name that can be looked up.
    if (port < 1 || port > UINT16_MAX || host.empty() || host.ends_with('.') ||
        host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_:") != std::string::npos) {
      return BadInput(Quoted(item) + " is not a server's address",
                      "write it like https://fleet.example.org:9491 or https://[2001:db8::1]:9491");
    }
    servers.push_back({host, static_cast<std::uint16_t>(*port)});
  }
  return servers;
}

std::string HostOf(std::string_view header) {
  return ParseHostAndPort(header).value_or(HostAndPort{Lower(header), {}}).host;
}

std::string PercentEncoded(std::string_view text) {
  return urls::encode(text, urls::unreserved_chars - "._~");
}

std::optional<std::string> PercentDecoded(std::string_view text, bool plus_is_space) {
  const auto escaped = urls::make_pct_string_view(text);
  return escaped ? std::optional(escaped->decode({plus_is_space})) : std::nullopt;
}

std::string QueryParameter(std::string_view name, std::string_view value) {
  return fmt::format("{}={}", name, PercentEncoded(value));
}

// Boost's own parse_query refuses spaces and other unescaped characters, which `curl -d` sends.
std::optional<std::vector<std::pair<std::string, std::string>>> ParseQuery(std::string_view query) {
  std::vector<std::pair<std::string, std::string>> parameters;
  for (const std::string_view item : Split(query, '&')) {
    if (item.empty()) continue;
    const std::size_t equals = item.find('=');
    auto name = PercentDecoded(item.substr(0, equals), true);
    auto value =
        PercentDecoded(equals == std::string_view::npos ? "" : item.substr(equals + 1), true);
    if (!name || !value) return std::nullopt;
    parameters.emplace_back(*std::move(name), *std::move(value));
  }
  return parameters;
}

}  // namespace gpuward::net
