// Smart pointers to OpenSSL's objects, and functions that read them from PEM. Internal to this
// folder. Any thread may call these functions.
#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"

namespace gpuward::net {

template <auto Free>
struct Deleter {
  void operator()(auto* object) const { Free(object); }
};
template <typename Object, auto Free>
using Owned = std::unique_ptr<Object, Deleter<Free>>;

using CertificatePtr = Owned<X509, X509_free>;
using KeyPtr = Owned<EVP_PKEY, EVP_PKEY_free>;

/// Returns the reason why OpenSSL failed on this thread, and clears the thread's error queue.
std::string TlsError();

/// Parses each certificate in the text. Fails unless the text holds at least one certificate.
Result<std::vector<CertificatePtr>> ReadCertificates(std::string_view pem);
Result<KeyPtr> ReadKey(std::string_view pem);

/// Returns the first `kPinBytes` of the certificate's SHA-256 digest, in hexadecimal.
std::string PinOf(const X509* certificate);

}  // namespace gpuward::net
