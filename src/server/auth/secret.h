// A token's text, which is shown once, and its hash, which is all that is stored.
#pragma once

#include "api/fleet_shapes.h"
#include "base/system/random.h"
#include "net/tls/certificates.h"

namespace gpuward::server {

struct Secret {
  std::string text;
  std::string hash;
};

/// With 192 random bits there is nothing to guess, so the hash need be neither slow nor salted.
inline Secret NewSecret(const net::Authority& authority) {
  std::string text = api::TokenText(RandomHex(24), authority.Pin());
  std::string hash = net::Sha256(text);
  return {std::move(text), std::move(hash)};
}

}  // namespace gpuward::server
