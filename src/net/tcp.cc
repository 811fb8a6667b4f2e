#include "net/tcp.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <optional>

namespace gpuward::net {
namespace {

union Address {
  sockaddr_in6 v6;
  sockaddr_in v4;
  sockaddr any;
};

std::optional<Address> Parse(const std::string& host, std::uint16_t port) {
  Address address{};
  if (inet_pton(AF_INET, host.c_str(), &address.v4.sin_addr) == 1) {
    address.v4.sin_family = AF_INET;
  } else if (inet_pton(AF_INET6, host.c_str(), &address.v6.sin6_addr) == 1) {
    address.v6.sin6_family = AF_INET6;
  } else {
    return std::nullopt;
  }
  address.v4.sin_port = htons(port);  // Both families keep it in the same place.
  return address;
}

bool IsLoopback(const Address& address) {
  if (address.any.sa_family == AF_INET) return ntohl(address.v4.sin_addr.s_addr) >> 24 == 127;
  const in6_addr* v6 = &address.v6.sin6_addr;
  return address.any.sa_family == AF_INET6 &&
         (IN6_IS_ADDR_LOOPBACK(v6) || (IN6_IS_ADDR_V4MAPPED(v6) && v6->s6_addr[12] == 127));
}

Address EndOf(int socket, int (*query)(int, sockaddr*, socklen_t*)) {
  Address address{};
  socklen_t size = sizeof address;
  query(socket, &address.any, &size);
  return address;
}

void SetOption(const Fd& socket, int level, int name, int value) {
  setsockopt(socket.Get(), level, name, &value, sizeof value);
}

std::string Authority(const std::string& host, int port) {
  return host.contains(':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

}  // namespace

Result<TcpListener> ListenTcp(const std::string& host, std::uint16_t port) {
  if (host.empty()) {
    Result<TcpListener> both = ListenTcp("::", port);
    const bool no_ipv6 = !both && (both.error().system_code == EAFNOSUPPORT ||
                                   both.error().system_code == EADDRNOTAVAIL);
    return no_ipv6 ? ListenTcp("0.0.0.0", port) : std::move(both);
  }
  const std::optional<Address> address = Parse(host, port);
  if (!address) return Refuse(host + " is not a numeric address");
  const std::string wanted = Authority(host, port);

  Fd fd(socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!fd) return FailWithErrno("cannot listen on {}", wanted);
  SetOption(fd, SOL_SOCKET, SO_REUSEADDR, 1);
  SetOption(fd, IPPROTO_TCP, TCP_NODELAY, 1);
  if (host == "::") SetOption(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(fd.Get(), &address->any, sizeof *address) != 0 || listen(fd.Get(), SOMAXCONN) != 0) {
    return FailWithErrno("cannot listen on {}", wanted);
  }
  const int bound = ntohs(EndOf(fd.Get(), getsockname).v4.sin_port);
  const bool everywhere = host == "::" || host == "0.0.0.0";
  return TcpListener{std::move(fd), "http://" + Authority(everywhere ? "127.0.0.1" : host, bound)};
}

bool IsLoopback(const std::string& address) {
  const std::optional<Address> parsed = Parse(address, 0);
  return parsed && IsLoopback(*parsed);
}

bool PeerIsLoopback(int socket) { return IsLoopback(EndOf(socket, getpeername)); }
bool OwnEndIsLoopback(int socket) { return IsLoopback(EndOf(socket, getsockname)); }

}  // namespace gpuward::net
