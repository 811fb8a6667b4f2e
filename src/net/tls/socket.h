// TLS on non-blocking TCP sockets. One thread at a time may use a `TlsSocket`, and any number of
// threads may share a `TlsContext`. The program has to ignore SIGPIPE.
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

struct ssl_ctx_st;
struct ssl_st;

namespace gpuward::net {

using Deadline = std::chrono::steady_clock::time_point;

/// The certificates that one end of a connection presents and trusts. Copies share their state.
class TlsContext {
 public:
  /// The settings of a server.
  struct ServerSettings {
    TlsCredentials own;     ///< The server's certificate from the fleet's authority.
    std::string authority;  ///< The fleet's authority in PEM, which clients are verified against.
    /// The site's own certificate, for the clients that do not ask for `kFleetName`.
    std::optional<TlsCredentials> site;
    std::string protocol;  ///< An ALPN protocol that a client may choose in place of HTTP.
  };
  static Result<TlsContext> For(const ServerSettings& server);

  /// The settings of a client. The server's chain has to lead to one of `authorities`, or to a
  /// certificate in the chain itself that matches `pin`.
  struct ClientSettings {
    std::string authorities = {};  ///< Certificates in PEM.
    std::string pin = {};
    /// If true, the server's certificate has to name the host that was dialled. If false, the
    /// certificate has to name `kFleetName`.
    bool by_host_name = false;
    std::optional<TlsCredentials> own = {};  ///< The client's certificate, if it has one.
    std::string protocol = {};               ///< The ALPN protocol to ask for, if any.
  };
  static Result<TlsContext> For(const ClientSettings& client);

  /// Returns the name that a client expects in this server's certificate.
  std::string ExpectedName(const ServerAddress& server) const;

  /// Makes another library's OpenSSL context verify `server`, and identify itself, as this client
  /// context does. This context has to outlive `other`. Returns false if OpenSSL fails.
  bool ApplyTo(ssl_ctx_st* other, const ServerAddress& server) const;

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

/// One TLS connection.
class TlsSocket {
 public:
  /// What the socket has to be ready for before an operation is tried again. `kNone` means that the
  /// operation has succeeded.
  enum class Wait { kNone, kToRead, kToWrite, kFailed };
  /// The result of one attempt at an operation.
  struct Progress {
    Wait wait;
    std::size_t bytes = 0;
  };

  /// Wraps a socket that a server has accepted. The caller still has to run `Handshake`.
  static TlsSocket Accepted(const TlsContext& context, Fd socket);
  /// Looks the host up, connects and runs the handshake. It blocks meanwhile.
  static Result<TlsSocket> Dial(const TlsContext& context, const ServerAddress& server,
                                Deadline deadline);

  Progress Handshake();
  Progress Read(std::span<char> buffer);
  Progress Write(std::string_view bytes);

  int Descriptor() const { return socket_.Get(); }
  const std::string& WhyFailed() const { return why_failed_; }
  /// Returns the ALPN protocol that both ends agreed on, which is empty if there is none.
  std::string_view Protocol() const;
  /// Returns nothing unless the other end has presented a valid certificate.
  std::optional<PeerIdentity> Peer() const;

 private:
  TlsSocket(const TlsContext& context, Fd socket);
  Progress ProgressOf(int status, std::size_t bytes);

  TlsContext context_;
  Fd socket_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
  std::string why_failed_;
};

/// Returns the error for a connection to `server` that could not be made. `verify_result` is
/// OpenSSL's verdict on the server's certificate, and `reason` is used if that verdict is good.
Failure ConnectFailure(const ServerAddress& server, long verify_result, std::string_view reason);

/// Returns a stream on the event loop over a socket whose handshake has succeeded.
std::unique_ptr<Stream> TlsStream(EventLoop& loop, TlsSocket socket);

}  // namespace gpuward::net
