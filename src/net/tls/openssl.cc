#include "net/tls/openssl.h"

#include <openssl/err.h>

#include <array>

#include "base/text/strings.h"
#include "net/tls/certificates.h"

namespace gpuward::net {
namespace {

// Detached threads may still be in OpenSSL when main returns, so OpenSSL must not clean up.
[[gnu::constructor]] void KeepOpenSslAtExit() {
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

Owned<BIO, BIO_free> MemoryInput(std::string_view bytes) {
  return Owned<BIO, BIO_free>(
      BIO_new_mem_buf(bytes.empty() ? "" : bytes.data(), static_cast<int>(bytes.size())));
}

// Without this callback, OpenSSL would ask for a password on the terminal.
int NoPassword(char*, int, int, void*) { return -1; }

}  // namespace

std::string TlsError() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason ? reason : "TLS failed";
}

Result<std::vector<CertificatePtr>> ReadCertificates(std::string_view pem) {
  const auto input = MemoryInput(pem);
  std::vector<CertificatePtr> all;
  while (X509* next = PEM_read_bio_X509(input.get(), nullptr, NoPassword, nullptr))
    all.emplace_back(next);
  ERR_clear_error();
  if (all.empty()) return BadInput("no certificate in PEM format was found");
  return all;
}

Result<KeyPtr> ReadKey(std::string_view pem) {
  KeyPtr key(PEM_read_bio_PrivateKey(MemoryInput(pem).get(), nullptr, NoPassword, nullptr));
  ERR_clear_error();
  if (!key) return BadInput("no private key in PEM format was found, or the key needs a password");
  return key;
}

std::string PinOf(const X509* certificate) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  X509_digest(certificate, EVP_sha256(), digest.data(), nullptr);
  return Hex({reinterpret_cast<char*>(digest.data()), kPinBytes});
}

}  // namespace gpuward::net
