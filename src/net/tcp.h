// TCP sockets, none of which blocks.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/system/file.h"

namespace gpuward::net {

struct TcpListener {
  Fd socket;
  std::string url;  ///< By which this host reaches it, with the port that it really got.
};

/// `host` is a numeric address, or empty for every interface. Port 0 takes any free one.
Result<TcpListener> ListenTcp(const std::string& host, std::uint16_t port);

struct Endpoint {
  std::string Text() const;

  std::string host;
  std::uint16_t port;
};

inline constexpr std::uint16_t kServerPort = 9491;

/// "https://name:port", with commas between. The scheme and the port may be left out.
Result<std::vector<Endpoint>> ParseServers(std::string_view text,
                                           std::uint16_t usual_port = kServerPort);

/// Tries each of the host's addresses. Looking them up can take past the deadline.
Result<Fd> ConnectTcp(const Endpoint& server, std::chrono::steady_clock::time_point deadline);

/// Whether one of poll's `events`, or the socket's end, comes in time.
bool AwaitSocket(int socket, short events, std::chrono::steady_clock::time_point deadline);

bool IsNumericAddress(const std::string& text);
/// Of a connected socket, without the port.
std::string PeerAddress(int socket);
/// Of all of this host's interfaces.
std::vector<std::string> OwnAddresses();

/// Whether a numeric IPv4 or IPv6 address is a loopback one.
bool IsLoopback(const std::string& address);

/// Whether a connected socket's peer, or its own end, has a loopback address.
bool PeerIsLoopback(int socket);
bool OwnEndIsLoopback(int socket);

}  // namespace gpuward::net
