// TCP listeners.
#pragma once

#include <cstdint>
#include <string>

#include "base/error.h"
#include "base/file.h"

namespace gpuward::net {

struct TcpListener {
  Fd socket;
  std::string url;  ///< By which this host reaches it, with the port that it really got.
};

/// `host` is a numeric address, or empty for every interface. Port 0 takes any free one.
Result<TcpListener> ListenTcp(const std::string& host, std::uint16_t port);

/// Whether a numeric IPv4 or IPv6 address is a loopback one.
bool IsLoopback(const std::string& address);

/// Whether a connected socket's peer, or its own end, has a loopback address.
bool PeerIsLoopback(int socket);
bool OwnEndIsLoopback(int socket);

}  // namespace gpuward::net
