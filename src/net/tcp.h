// Opens non-blocking TCP sockets and inspects their addresses. Any thread may call these functions.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/system/file.h"
#include "net/url.h"

namespace gpuward::net {

/// A socket that is listening for TCP connections.
struct TcpListener {
  Fd socket;
  std::string url;  ///< How this host reaches the socket, with the port that was bound.
};

/// Opens a listening socket. `host` is a numeric address, or empty for every interface. Port 0
/// picks a free port.
Result<TcpListener> ListenTcp(const std::string& host, std::uint16_t port);

/// Connects to the server by trying each of its addresses, and blocks meanwhile. The name lookup
/// ignores the deadline.
Result<Fd> ConnectTcp(const ServerAddress& server, std::chrono::steady_clock::time_point deadline);

/// Blocks until one of poll's `events` occurs or the socket closes. Returns false at the deadline.
bool AwaitSocket(int socket, short events, std::chrono::steady_clock::time_point deadline);

bool IsNumericAddress(const std::string& text);
/// Returns the address of a connected socket's peer, without the port.
std::string PeerAddress(int socket);
/// Returns the addresses of all of this host's interfaces.
std::vector<std::string> OwnAddresses();

/// Whether the text is a numeric IPv4 or IPv6 loopback address.
bool IsLoopback(const std::string& address);

/// Whether a connected socket's peer, or its own end, has a loopback address.
bool PeerIsLoopback(int socket);
bool OwnEndIsLoopback(int socket);

}  // namespace gpuward::net
