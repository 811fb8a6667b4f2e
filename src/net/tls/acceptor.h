// Accepts TCP connections and runs their TLS handshakes on a thread of its own, so that a burst of
// handshakes cannot delay the event loop. Create and destroy an acceptor on the loop's thread.
#pragma once

#include <mutex>
#include <thread>
#include <vector>

#include "net/tls/socket.h"

namespace gpuward::net {

class TlsAcceptor {
 public:
  /// With this many handshakes in progress, a new connection closes the oldest of them.
  static constexpr std::size_t kMaxHandshakes = 1024;
  static constexpr std::chrono::seconds kHandshakeTimeout{10};

  /// Calls `on_socket` on the loop for each connection whose handshake has succeeded.
  TlsAcceptor(EventLoop& loop, Fd listener, TlsContext context,
              std::function<void(TlsSocket)> on_socket);
  ~TlsAcceptor();

  /// Replaces the certificates for the connections that are accepted after this call.
  void Use(TlsContext context);

 private:
  struct PendingHandshake {
    TlsSocket socket;
    Deadline deadline;
    TlsSocket::Wait wait = TlsSocket::Wait::kToRead;
  };

  void Run();
  void Accept();
  void Advance(PendingHandshake& pending);
  void Deliver();

  const Fd listener_;
  const Fd stop_;
  std::function<void(TlsSocket)> on_socket_;
  const Task deliver_;
  std::vector<PendingHandshake> pending_;  // Only the thread uses these. The oldest is first.

  std::mutex mutex_;  // Guards `context_` and `ready_`.
  TlsContext context_;
  std::vector<TlsSocket> ready_;

  std::jthread thread_;
};

}  // namespace gpuward::net
