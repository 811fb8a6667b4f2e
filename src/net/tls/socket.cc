#include "net/tls/socket.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <poll.h>

#include <cstring>

#include "net/tls/openssl.h"

namespace gpuward::net {

using SslContextPtr = Owned<SSL_CTX, SSL_CTX_free>;

struct TlsContext::State {
  static int OnServerName(SSL* tls, int*, void* self) {
    const char* name = SSL_get_servername(tls, TLSEXT_NAMETYPE_host_name);
    const SslContextPtr& site = static_cast<State*>(self)->site;
    // Only gpuward's own clients are asked for a certificate, so that no browser prompts its user.
    if (name != nullptr && std::strcmp(name, kFleetName) == 0) {
      SSL_set_verify(tls, SSL_VERIFY_PEER, nullptr);
    } else if (site) {
      SSL_set_SSL_CTX(tls, site.get());
    }
    return SSL_TLSEXT_ERR_OK;
  }

  static int OnProtocols(SSL*, const unsigned char** chosen, unsigned char* size,
                         const unsigned char* offered, unsigned length, void* self) {
    for (unsigned at = 0; at < length; at += offered[at] + 1U) {
      *chosen = offered + at + 1;
      *size = offered[at];
      if (std::string_view(reinterpret_cast<const char*>(*chosen), *size) ==
          static_cast<State*>(self)->protocol)
        return SSL_TLSEXT_ERR_OK;
    }
    return SSL_TLSEXT_ERR_NOACK;
  }

  /// Trusts the certificate in the chain that matches the pin, if any, and then verifies the chain.
  static int VerifyPinned(X509_STORE_CTX* verification, void* self) {
    const STACK_OF(X509)* chain = X509_STORE_CTX_get0_untrusted(verification);
    for (int i = 1; i < sk_X509_num(chain); ++i) {
      if (PinOf(sk_X509_value(chain, i)) == static_cast<State*>(self)->pin)
        X509_STORE_add_cert(X509_STORE_CTX_get0_store(verification), sk_X509_value(chain, i));
    }
    return X509_verify_cert(verification);
  }

  SslContextPtr context;
  SslContextPtr site;
  std::string protocol;
  std::string pin;
  bool by_host_name = false;
};

namespace {

Result<> UseCredentials(SSL_CTX* context, const TlsCredentials& credentials) {
  const std::vector<CertificatePtr> chain = TRY(ReadCertificates(credentials.certificate));
  const KeyPtr key = TRY(ReadKey(credentials.key));
  if (SSL_CTX_use_certificate(context, chain.front().get()) != 1) return BadInput(TlsError());
  if (SSL_CTX_use_PrivateKey(context, key.get()) != 1 || SSL_CTX_check_private_key(context) != 1) {
    TlsError();
    return BadInput("the private key does not match the certificate");
  }
  for (const CertificatePtr& link : std::span(chain).subspan(1))
    SSL_CTX_add1_chain_cert(context, link.get());
  return {};
}

Result<SslContextPtr> MakeContext(const SSL_METHOD* method, std::string_view authorities,
                                  const std::optional<TlsCredentials>& own) {
  SslContextPtr made(SSL_CTX_new(method));
  SSL_CTX* context = made.get();
  if (!context) return Fail("cannot start TLS: " + TlsError());
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  // No session is resumed, so the certificates are verified again for every connection.
  SSL_CTX_set_options(context,
                      SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_read_ahead(context, 1);
  // This lets an intermediate authority be trusted without trusting all that its root has signed.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  if (!authorities.empty()) {
    for (const CertificatePtr& authority : TRY(ReadCertificates(authorities)))
      X509_STORE_add_cert(SSL_CTX_get_cert_store(context), authority.get());
  }
  if (own) TRY(UseCredentials(context, *own));
  return made;
}

}  // namespace

Result<TlsContext> TlsContext::For(const ServerSettings& server) {
  TlsContext made;
  State& state = *(made.state_ = std::make_shared<State>());
  state.context = TRY(MakeContext(TLS_server_method(), server.authority, server.own));
  if (server.site) state.site = TRY(MakeContext(TLS_server_method(), "", server.site));
  state.protocol = server.protocol;
  SSL_CTX_set_tlsext_servername_callback(state.context.get(), State::OnServerName);
  SSL_CTX_set_tlsext_servername_arg(state.context.get(), &state);
  SSL_CTX_set_alpn_select_cb(state.context.get(), State::OnProtocols, &state);
  return made;
}

Result<TlsContext> TlsContext::For(const ClientSettings& client) {
  TlsContext made;
  State& state = *(made.state_ = std::make_shared<State>());
  state.context = TRY(MakeContext(TLS_client_method(), client.authorities, client.own));
  state.pin = client.pin;
  state.by_host_name = client.by_host_name;
  SSL_CTX_set_verify(state.context.get(), SSL_VERIFY_PEER, nullptr);
  if (!client.pin.empty())
    SSL_CTX_set_cert_verify_callback(state.context.get(), State::VerifyPinned, &state);
  if (!client.protocol.empty()) {
    const std::string list = static_cast<char>(client.protocol.size()) + client.protocol;
    SSL_CTX_set_alpn_protos(state.context.get(),
                            reinterpret_cast<const unsigned char*>(list.data()),
                            static_cast<unsigned>(list.size()));
  }
  return made;
}

std::string TlsContext::ExpectedName(const ServerAddress& server) const {
  return state_->by_host_name ? server.host : kFleetName;
}

bool TlsContext::ApplyTo(SSL_CTX* other, const ServerAddress& server) const {
  SSL_CTX* own = state_->context.get();
  const std::string name = ExpectedName(server);
  X509_VERIFY_PARAM* checks = SSL_CTX_get0_param(other);
  X509_VERIFY_PARAM_set_flags(checks, X509_V_FLAG_PARTIAL_CHAIN);
  SSL_CTX_set_verify(other, SSL_VERIFY_PEER, nullptr);
  if (!state_->pin.empty())
    SSL_CTX_set_cert_verify_callback(other, State::VerifyPinned, state_.get());
  SSL_CTX_set_mode(other, SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_keylog_callback(other, nullptr);  // libcurl would obey SSLKEYLOGFILE.
  STACK_OF(X509)* chain = nullptr;
  SSL_CTX_get0_chain_certs(own, static_cast<void*>(&chain));
  X509* certificate = SSL_CTX_get0_certificate(own);
  // The verify store takes the place of any authorities that the other library loads.
  return SSL_CTX_set1_verify_cert_store(other, SSL_CTX_get_cert_store(own)) == 1 &&
         (IsNumericAddress(name) ? X509_VERIFY_PARAM_set1_ip_asc(checks, name.c_str())
                                 : X509_VERIFY_PARAM_set1_host(checks, name.c_str(), 0)) == 1 &&
         (certificate == nullptr ||
          SSL_CTX_use_cert_and_key(other, certificate, SSL_CTX_get0_privatekey(own), chain, 1) ==
              1);
}

TlsSocket::TlsSocket(const TlsContext& context, Fd socket)
    : context_(context),
      socket_(std::move(socket)),
      tls_(SSL_new(context.state_->context.get()), SSL_free) {
  SSL_set_fd(tls_.get(), socket_.Get());
}

TlsSocket TlsSocket::Accepted(const TlsContext& context, Fd socket) {
  TlsSocket made(context, std::move(socket));
  SSL_set_accept_state(made.tls_.get());
  return made;
}

Result<TlsSocket> TlsSocket::Dial(const TlsContext& context, const ServerAddress& server,
                                  Deadline deadline) {
  TlsSocket made(context, TRY(ConnectTcp(server, deadline)));
  SSL* tls = made.tls_.get();
  std::string name = context.ExpectedName(server);
  SSL_set_connect_state(tls);
  SSL_set1_host(tls, name.c_str());
  if (!IsNumericAddress(name))
    SSL_ctrl(tls, SSL_CTRL_SET_TLSEXT_HOSTNAME, TLSEXT_NAMETYPE_host_name, name.data());
  for (Wait wait{}; (wait = made.Handshake().wait) != Wait::kNone;) {
    if (wait == Wait::kFailed)
      return ConnectFailure(server, SSL_get_verify_result(tls), made.why_failed_);
    if (!AwaitSocket(made.Descriptor(), wait == Wait::kToRead ? POLLIN : POLLOUT, deadline))
      return ConnectFailure(server, X509_V_OK, "the TLS handshake timed out");
  }
  return made;
}

Failure ConnectFailure(const ServerAddress& server, long verify_result, std::string_view reason) {
  if (verify_result == X509_V_OK)
    return Fail(fmt::format("cannot reach {}: {}", server.Text(), reason));
  const bool outside_validity = verify_result == X509_V_ERR_CERT_NOT_YET_VALID ||
                                verify_result == X509_V_ERR_CERT_HAS_EXPIRED;
  return Fail(fmt::format("{} is not trusted: {}", server.Text(),
                          X509_verify_cert_error_string(verify_result)),
              outside_validity
                  ? "check that this host's clock and the server's clock are right"
                  : "check that this is the right server, and that its certificate is from the "
                    "authority that the token or --ca-file names");
}

TlsSocket::Progress TlsSocket::Handshake() { return ProgressOf(SSL_do_handshake(tls_.get()), 0); }

TlsSocket::Progress TlsSocket::Read(std::span<char> buffer) {
  std::size_t size = 0;
  const int status = SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), &size);
  return ProgressOf(status, size);
}

TlsSocket::Progress TlsSocket::Write(std::string_view bytes) {
  std::size_t size = 0;
  const int status = SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &size);
  return ProgressOf(status, size);
}

TlsSocket::Progress TlsSocket::ProgressOf(int status, std::size_t bytes) {
  if (status == 1) return {Wait::kNone, bytes};
  const int code = errno;
  const int error = SSL_get_error(tls_.get(), status);
  if (error == SSL_ERROR_WANT_READ) return {Wait::kToRead};
  if (error == SSL_ERROR_WANT_WRITE) return {Wait::kToWrite};
  why_failed_ = TlsError();
  if (error == SSL_ERROR_ZERO_RETURN) why_failed_ = "the connection was closed";
  if (error == SSL_ERROR_SYSCALL)
    why_failed_ = FailWithSystemCode(code, "the connection broke").error().message;
  return {Wait::kFailed};
}

std::string_view TlsSocket::Protocol() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(tls_.get(), &name, &size);
  return {reinterpret_cast<const char*>(name), size};
}

std::optional<PeerIdentity> TlsSocket::Peer() const {
  const X509* certificate = SSL_get0_peer_certificate(tls_.get());
  if (!certificate || SSL_get_verify_result(tls_.get()) != X509_V_OK) return std::nullopt;
  const Owned<GENERAL_NAMES, GENERAL_NAMES_free> names(static_cast<GENERAL_NAMES*>(
      X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  const GENERAL_NAME* name = sk_GENERAL_NAME_value(names.get(), 0);
  if (!name || name->type != GEN_DNS) return std::nullopt;

  const X509_PUBKEY* key = X509_get_X509_PUBKEY(certificate);
  std::string der(std::max(i2d_X509_PUBKEY(key, nullptr), 0), '\0');
  auto* end = reinterpret_cast<unsigned char*>(der.data());
  i2d_X509_PUBKEY(key, &end);
  int days = 0;
  int seconds = 0;
  ASN1_TIME_diff(&days, &seconds, nullptr, X509_get0_notAfter(certificate));
  return PeerIdentity{{reinterpret_cast<const char*>(ASN1_STRING_get0_data(name->d.dNSName)),
                       static_cast<std::size_t>(ASN1_STRING_length(name->d.dNSName))},
                      std::move(der),
                      std::chrono::system_clock::now() + std::chrono::days(std::min(days, 36500)) +
                          std::chrono::seconds(seconds)};
}

}  // namespace gpuward::net
