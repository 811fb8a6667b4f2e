// Creates the secret of a new token. Any thread may call it.
#pragma once

#include "api/fleet_documents.h"
#include "base/system/random.h"
#include "net/tls/certificates.h"

namespace gpuward::server {

struct TokenSecret {
  std::string text;  ///< The user is shown the text once.
  std::string hash;  ///< The server stores only the hash.
};

/// Returns a secret that has 192 random bits. Nobody can guess that many, so the hash does not have
/// to be slow or salted.
inline TokenSecret NewTokenSecret(const net::CertificateAuthority& authority) {
  std::string text = api::TokenText(RandomHex(24), authority.Pin());
  std::string hash = net::Sha256(text);
  return {std::move(text), std::move(hash)};
}

}  // namespace gpuward::server
