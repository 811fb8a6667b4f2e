// Accepts connections and shakes hands on a thread of its own, so that no storm of them holds up
// the event loop.
#pragma once

#include <mutex>
#include <thread>
#include <vector>

#include "net/tls/socket.h"

namespace gpuward::net {

class TlsAcceptor {
 public:
  /// One more closes the oldest.
  static constexpr std::size_t kMaxHandshakes = 1024;
  static constexpr std::chrono::seconds kTimeToShakeHands{10};

  /// `on_socket` is called on the loop.
  TlsAcceptor(EventLoop& loop, Fd listener, TlsContext context,
              std::function<void(TlsSocket)> on_socket);
  ~TlsAcceptor();

  /// For the connections that come from now on.
  void Use(TlsContext context);

 private:
  struct Pending {
    TlsSocket socket;
    Deadline deadline;
    TlsSocket::Wait wait = TlsSocket::Wait::kToRead;
  };

  void Run();
  void Accept();
  void Advance(Pending& pending);
  void Deliver();

  const Fd listener_;
  const Fd stop_;
  std::function<void(TlsSocket)> on_socket_;
  const Task deliver_;
  std::vector<Pending> pending_;  // The thread's own, oldest first.

  std::mutex mutex_;  // Guards the next two.
  TlsContext context_;
  std::vector<TlsSocket> ready_;

  std::jthread thread_;
};

}  // namespace gpuward::net
