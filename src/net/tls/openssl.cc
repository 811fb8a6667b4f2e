#include "net/tls/openssl.h"

#include <openssl/err.h>

#include <array>

#include "base/text/strings.h"
#include "net/tls/certificates.h"

namespace gpuward::net {
namespace {

// Detached threads may still be in OpenSSL when main returns, so it must not tear itself down.
[[gnu::constructor]] void KeepOpenSslAtExit() {
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
}

Owned<BIO, BIO_free> Reading(std::string_view bytes) {
  return Owned<BIO, BIO_free>(
      BIO_new_mem_buf(bytes.empty() ? "" : bytes.data(), static_cast<int>(bytes.size())));
}

// OpenSSL would ask on the terminal.
int NoPassword(char*, int, int, void*) { return -1; }

}  // namespace

std::string TlsError() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  ERR_clear_error();
  return reason ? reason : "TLS failed";
}

Result<std::vector<Certificate>> ReadCertificates(std::string_view pem) {
  const auto input = Reading(pem);
  std::vector<Certificate> all;
  while (X509* next = PEM_read_bio_X509(input.get(), nullptr, NoPassword, nullptr))
    all.emplace_back(next);
  ERR_clear_error();
  if (all.empty()) return BadInput("it holds no certificate in PEM");
  return all;
}

Result<Key> ReadKey(std::string_view pem) {
  Key key(PEM_read_bio_PrivateKey(Reading(pem).get(), nullptr, NoPassword, nullptr));
  ERR_clear_error();
  if (!key) return BadInput("it holds no private key in PEM, or one that needs a password");
  return key;
}

std::string PinOf(const X509* certificate) {
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  X509_digest(certificate, EVP_sha256(), digest.data(), nullptr);
  return Hex({reinterpret_cast<char*>(digest.data()), kPinBytes});
}

}  // namespace gpuward::net
