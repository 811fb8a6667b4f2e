// TLS on a TCP socket that never blocks. A socket belongs to one thread at a time, and a context to
// any. SIGPIPE must be ignored.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/time/clock.h"
#include "net/stream.h"
#include "net/tcp.h"
#include "net/tls/certificates.h"

struct ssl_st;

namespace gpuward::net {

using Deadline = std::chrono::steady_clock::time_point;

class TlsContext {
 public:
  struct Server {
    Credentials own;
    std::string authority;            ///< Of `own` and of the clients' certificates, in PEM.
    std::optional<Credentials> site;  ///< Shown to those who do not ask for `kFleetName`.
    std::string protocol;             ///< That a client may choose in place of HTTP.
  };
  static Result<TlsContext> For(const Server& server);

  /// The server's chain has to lead to one of the `authorities`, or hold the one with the `pin`.
  struct Client {
    std::string authorities = {};
    std::string pin = {};
    bool by_host_name = false;  ///< If not, the server has to show that it is `kFleetName`.
    std::optional<Credentials> own = {};
    std::string protocol = {};
  };
  static Result<TlsContext> For(const Client& client);

 private:
  friend class TlsSocket;
  struct State;
  std::shared_ptr<State> state_;
};

/// What a client's certificate says, once it has been verified.
struct PeerIdentity {
  std::string name;
  std::string public_der;
  WallTime expires;
};

class TlsSocket {
 public:
  enum class Wait { kNone, kToRead, kToWrite, kFailed };
  struct Progress {
    Wait wait;
    std::size_t bytes = 0;
  };

  /// Its handshake is yet to be done.
  static TlsSocket Accepted(const TlsContext& context, Fd socket);
  /// Looks the host up, connects and shakes hands, and blocks meanwhile.
  static Result<TlsSocket> Dial(const TlsContext& context, const Endpoint& server,
                                Deadline deadline);

  Progress Handshake();
  Progress Read(std::span<char> buffer);
  Progress Write(std::string_view bytes);

  /// Repeats one of those until it needs no more waiting.
  Result<std::size_t> Block(Deadline deadline, const std::function<Progress()>& attempt);

  int Descriptor() const { return socket_.Get(); }
  const std::string& WhyFailed() const { return why_failed_; }
  std::string_view Protocol() const;
  std::optional<PeerIdentity> Peer() const;

 private:
  TlsSocket(const TlsContext& context, Fd socket);
  Progress ProgressOf(int status, std::size_t bytes);

  TlsContext context_;
  Fd socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
  std::string why_failed_;
};

std::unique_ptr<Stream> TlsStream(EventLoop& loop, TlsSocket socket);

}  // namespace gpuward::net
