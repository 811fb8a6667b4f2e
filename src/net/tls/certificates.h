// Keys, and the certificate authority that a fleet's server runs. Any thread may use these
// functions and classes.
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"

namespace gpuward::net {

/// The TLS server name that gpuward's own clients ask for, whatever the server's address is. For
/// this name, the server presents the certificate that the fleet's own authority issued.
inline constexpr const char* kFleetName = "fleet.gpuward.internal";

/// A pin identifies a certificate. It is this many bytes of the certificate's SHA-256 digest.
inline constexpr std::size_t kPinBytes = 20;

/// A certificate and its private key, both in PEM. The certificate may be followed by its chain.
struct TlsCredentials {
  std::string certificate;
  std::string key;
};

/// A private key in PEM, and the matching public key in DER.
struct KeyPair {
  std::string private_pem;
  std::string public_der;
};
Result<KeyPair> NewKeyPair();

/// Returns the digest in hexadecimal.
std::string Sha256(std::string_view bytes);

/// Decodes base64, skipping spaces and line ends. Returns nothing if the text is not valid base64
/// with its "=" padding.
std::optional<std::string> FromBase64(std::string_view text);

/// The fleet's certificate authority, which issues the certificates of its nodes and its servers.
class CertificateAuthority {
 public:
  /// Generates the key and the self-signed certificate of a new authority.
  static Result<TlsCredentials> Create();
  static Result<CertificateAuthority> Load(const TlsCredentials& credentials);

  const std::string& Pem() const;
  /// Returns the pin, in hexadecimal, by which a client finds this authority in a server's chain.
  const std::string& Pin() const;

  /// Returns a certificate in PEM for the node's public key. It is valid only for a TLS client.
  Result<std::string> IssueForNode(const std::string& name, std::string_view public_der,
                                   std::chrono::seconds lifetime) const;
  /// Returns a new key with a certificate for these names and addresses, and for `kFleetName`. The
  /// certificate is valid from a year ago until a year from now.
  Result<TlsCredentials> IssueForServer(const std::vector<std::string>& names) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace gpuward::net
