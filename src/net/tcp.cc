#include "net/tcp.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <memory>
#include <optional>

namespace gpuward::net {
namespace {

union SocketAddress {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;
};

std::optional<SocketAddress> ParseAddress(const std::string& host, std::uint16_t port) {
  SocketAddress address{};
  if (inet_pton(AF_INET, host.c_str(), &address.v4.sin_addr) == 1) {
    address.v4.sin_family = AF_INET;
  } else if (inet_pton(AF_INET6, host.c_str(), &address.v6.sin6_addr) == 1) {
    address.v6.sin6_family = AF_INET6;
  } else {
    return std::nullopt;
  }
  address.v4.sin_port = htons(port);  // Both families keep the port in the same place.
  return address;
}

bool IsLoopback(const SocketAddress& address) {
  if (address.any.sa_family == AF_INET) return ntohl(address.v4.sin_addr.s_addr) >> 24 == 127;
  const in6_addr* v6 = &address.v6.sin6_addr;
  return address.any.sa_family == AF_INET6 &&
         (IN6_IS_ADDR_LOOPBACK(v6) || (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == 127));
}

SocketAddress EndOf(int socket, int (*query)(int, sockaddr*, socklen_t*)) {
  SocketAddress address{};
  socklen_t size = sizeof address;
  query(socket, &address.any, &size);
  return address;
}

void SetOption(const Fd& socket, int level, int name, int value) {
  setsockopt(socket.Get(), level, name, &value, sizeof value);
}

std::string TextOf(const SocketAddress& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  const in6_addr* v6 = &address.v6.sin6_addr;
  if (address.any.sa_family == AF_INET) {
    inet_ntop(AF_INET, &address.v4.sin_addr, text.data(), text.size());
  } else if (address.any.sa_family == AF_INET6) {
    const bool mapped = IN6_IS_ADDR_V4MAPPED(v6);
    inet_ntop(mapped ? AF_INET : AF_INET6, &v6->s6_addr[mapped ? 12 : 0], text.data(), text.size());
  }
  return text.data();
}

}  // namespace

Result<TcpListener> ListenTcp(const std::string& host, std::uint16_t port) {
  if (host.empty()) {
    Result<TcpListener> both = ListenTcp("::", port);
    const bool no_ipv6 = !both && (both.error().system_code == EAFNOSUPPORT ||
                                   both.error().system_code == EADDRNOTAVAIL);
    return no_ipv6 ? ListenTcp("0.0.0.0", port) : std::move(both);
  }
  const std::optional<SocketAddress> address = ParseAddress(host, port);
  if (!address) return BadInput(host + " is not a numeric address");
  const std::string requested = ServerAddress{host, port}.Text();

  Fd fd(socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd) return FailWithErrno("cannot listen on {}", requested);
  SetOption(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  SetOption(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  if (host == "::") SetOption(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(fd.Get(), &address->any, sizeof *address) != 0 || listen(fd.Get(), SOMAXCONN) != 0) {
    return FailWithErrno("cannot listen on {}", requested);
  }
  const std::uint16_t bound = ntohs(EndOf(fd.Get(), getsockname).v4.sin_port);
  const bool everywhere = host == "::" || host == "0.0.0.0";
  return TcpListener{std::move(fd),
                     "http://" + ServerAddress{everywhere ? "127.0.0.1" : host, bound}.Text()};
}

Result<Fd> ConnectTcp(const ServerAddress& server, std::chrono::steady_clock::time_point deadline) {
  addrinfo requested{};
  requested.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (const int status =
          getaddrinfo(server.host.c_str(), std::to_string(server.port).c_str(), &requested, &found);
      status != 0)
    return Fail(fmt::format("cannot find {}: {}", server.host, gai_strerror(status)));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owned(found, freeaddrinfo);

  int error = 0;
  for (const addrinfo* address = found; address; address = address->ai_next) {
    Fd fd(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    SetOption(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    error = fd && connect(fd.Get(), address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;
    if (error == EINPROGRESS) {
      // An address that never answers must leave time for the next address.
      const auto left = deadline - std::chrono::steady_clock::now();
      socklen_t size = sizeof error;
      error = ETIMEDOUT;
      if (AwaitSocket(fd.Get(), POLLOUT, address->ai_next ? deadline - left / 2 : deadline))
        getsockopt(fd.Get(), SOL_SOCKET, SO_ERROR, &error, &size);
    }
    if (error == 0) return fd;
  }
  return FailWithSystemCode(error, "cannot reach " + server.Text());
}

bool AwaitSocket(int socket, short events, std::chrono::steady_clock::time_point deadline) {
  pollfd watched{socket, events, 0};
  const auto left = [&] {
    const auto rest =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - std::chrono::steady_clock::now());
    return static_cast<int>(std::max<std::int64_t>(rest.count(), 0));
  };
  return TEMP_FAILURE_RETRY(poll(&watched, 1, left())) > 0;
}

bool IsNumericAddress(const std::string& text) { return ParseAddress(text, 0).has_value(); }

std::string PeerAddress(int socket) { return TextOf(EndOf(socket, getpeername)); }

std::vector<std::string> OwnAddresses() {
  std::vector<std::string> addresses;
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) != 0) return addresses;
  for (const ifaddrs* one = all; one; one = one->ifa_next) {
    const int family = one->ifa_addr ? one->ifa_addr->sa_family : AF_UNSPEC;
    if (family == AF_INET)
      addresses.push_back(TextOf({.v4 = *reinterpret_cast<sockaddr_in*>(one->ifa_addr)}));
    if (family == AF_INET6)
      addresses.push_back(TextOf({.v6 = *reinterpret_cast<sockaddr_in6*>(one->ifa_addr)}));
  }
  freeifaddrs(all);
  return addresses;
}

bool IsLoopback(const std::string& address) {
  const std::optional<SocketAddress> parsed = ParseAddress(address, 0);
  return parsed && IsLoopback(*parsed);
}

bool PeerIsLoopback(int socket) { return IsLoopback(EndOf(socket, getpeername)); }
bool OwnEndIsLoopback(int socket) { return IsLoopback(EndOf(socket, getsockname)); }

}  // namespace gpuward::net
