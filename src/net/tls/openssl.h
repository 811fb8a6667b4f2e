// Owning OpenSSL's objects, and reading them from PEM. Internal to this folder.
#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"

namespace gpuward::net {

template <auto Free>
struct Freer {
  void operator()(auto* object) const { Free(object); }
};
template <typename Object, auto Free>
using Owned = std::unique_ptr<Object, Freer<Free>>;

using Certificate = Owned<X509, X509_free>;
using Key = Owned<EVP_PKEY, EVP_PKEY_free>;

/// The reason for this thread's last failure, which it forgets.
std::string TlsError();

/// At least one.
Result<std::vector<Certificate>> ReadCertificates(std::string_view pem);
Result<Key> ReadKey(std::string_view pem);

/// The start of its SHA-256 digest, in hexadecimal.
std::string PinOf(const X509* certificate);

}  // namespace gpuward::net
