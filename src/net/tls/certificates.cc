#include "net/tls/certificates.h"

#include <openssl/x509v3.h>

#include <array>

#include "base/system/random.h"
#include "base/text/strings.h"
#include "net/tcp.h"
#include "net/tls/openssl.h"

namespace gpuward::net {
namespace {

using namespace std::chrono_literals;

constexpr auto kAuthorityLifetime = 30 * 365 * 24h;
constexpr auto kServerLifetime = 365 * 24h;
constexpr int kMinKeyBits = 112;

struct CertificateSpec {
  std::string common_name;
  EVP_PKEY* key;
  std::chrono::seconds lifetime;
  std::vector<std::pair<int, std::string>> extensions;
  // The default is 1970, so that a certificate stays valid if the issuer's clock is set back.
  std::time_t start = 0;
};

Result<KeyPtr> NewKey() {
  KeyPtr key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  if (!key) return Fail("cannot make a key: " + TlsError());
  return key;
}

std::string BytesWrittenBy(const std::function<void(BIO*)>& write) {
  const Owned<BIO, BIO_free> output(BIO_new(BIO_s_mem()));
  write(output.get());
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(output.get(), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

std::string PemOf(const KeyPtr& key) {
  return BytesWrittenBy([&](BIO* out) {
    PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

/// Returns the certificate in PEM. It is self-signed if `issuer` is null.
Result<std::string> Issue(const CertificateSpec& spec, X509* issuer, EVP_PKEY* signer) {
  const CertificatePtr owned(X509_new());
  X509* made = owned.get();
  if (!issuer) issuer = made;
  X509_set_version(made, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), *ParseUnsigned(RandomHex(8), 16) | 1);
  ASN1_TIME_set(X509_getm_notBefore(made), spec.start);
  X509_gmtime_adj(X509_getm_notAfter(made), spec.lifetime.count());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(spec.common_name.c_str()), -1,
                             -1, 0);
  X509_set_issuer_name(made, X509_get_subject_name(issuer));
  bool ok = X509_set_pubkey(made, spec.key) == 1;

  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, made, nullptr, nullptr, 0);
  auto extensions = spec.extensions;
  extensions.emplace_back(NID_subject_key_identifier, "hash");
  if (issuer != made) extensions.emplace_back(NID_authority_key_identifier, "keyid,issuer");
  for (const auto& [id, value] : extensions) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()));
    ok = ok && extension != nullptr && X509_add_ext(made, extension.get(), -1) == 1;
  }
  const EVP_MD* digest = EVP_PKEY_is_a(signer, "ED25519") == 1 ? nullptr : EVP_sha256();
  if (!ok || X509_sign(made, signer, digest) <= 0)
    return Fail("cannot issue a certificate: " + TlsError());
  return BytesWrittenBy([&](BIO* out) { PEM_write_bio_X509(out, made); });
}

std::vector<std::pair<int, std::string>> LeafExtensions(std::string use, std::string names) {
  return {{NID_basic_constraints, "critical,CA:FALSE"},
          {NID_key_usage, "critical,digitalSignature"},
          {NID_ext_key_usage, std::move(use)},
          {NID_subject_alt_name, std::move(names)}};
}

}  // namespace

struct CertificateAuthority::State {
  CertificatePtr certificate;
  KeyPtr key;
  std::string pem;
  std::string pin;
};

Result<KeyPair> NewKeyPair() {
  const KeyPtr key = TRY(NewKey());
  return KeyPair{PemOf(key), BytesWrittenBy([&](BIO* out) { i2d_PUBKEY_bio(out, key.get()); })};
}

std::string Sha256(std::string_view bytes) {
  std::array<unsigned char, 32> digest{};
  EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr);
  return Hex({reinterpret_cast<char*>(digest.data()), digest.size()});
}

std::optional<std::string> FromBase64(std::string_view text) {
  const Owned<EVP_ENCODE_CTX, EVP_ENCODE_CTX_free> decoder(EVP_ENCODE_CTX_new());
  EVP_DecodeInit(decoder.get());
  std::vector<unsigned char> bytes(text.size() + 1);
  int size = 0;
  int last_size = 0;
  // OpenSSL stops without an error at a dash, which starts the last line of a PEM block.
  if (text.contains('-') ||
      EVP_DecodeUpdate(decoder.get(), bytes.data(), &size,
                       reinterpret_cast<const unsigned char*>(text.data()),
                       static_cast<int>(text.size())) < 0 ||
      EVP_DecodeFinal(decoder.get(), bytes.data() + size, &last_size) < 0)
    return std::nullopt;
  return std::string(bytes.begin(), bytes.begin() + size + last_size);
}

Result<TlsCredentials> CertificateAuthority::Create() {
  const KeyPtr key = TRY(NewKey());
  const CertificateSpec spec{"gpuward fleet " + RandomHex(4),
                             key.get(),
                             kAuthorityLifetime,
                             {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                              {NID_key_usage, "critical,keyCertSign"}}};
  return TlsCredentials{TRY(Issue(spec, nullptr, key.get())), PemOf(key)};
}

Result<CertificateAuthority> CertificateAuthority::Load(const TlsCredentials& credentials) {
  CertificatePtr certificate = std::move(TRY(ReadCertificates(credentials.certificate)).front());
  KeyPtr key = TRY(ReadKey(credentials.key));
  if (X509_check_ca(certificate.get()) == 0)
    return BadInput("the certificate is not a certificate authority's (it lacks CA:TRUE)");
  if (X509_check_private_key(certificate.get(), key.get()) != 1)
    return BadInput("the private key does not match the certificate");
  std::string pem = BytesWrittenBy([&](BIO* out) { PEM_write_bio_X509(out, certificate.get()); });
  std::string pin = PinOf(certificate.get());
  CertificateAuthority authority;
  authority.state_ = std::make_shared<State>(std::move(certificate), std::move(key), std::move(pem),
                                             std::move(pin));
  return authority;
}

const std::string& CertificateAuthority::Pem() const { return state_->pem; }
const std::string& CertificateAuthority::Pin() const { return state_->pin; }

Result<std::string> CertificateAuthority::IssueForNode(const std::string& name,
                                                       std::string_view public_der,
                                                       std::chrono::seconds lifetime) const {
  const auto* bytes = reinterpret_cast<const unsigned char*>(public_der.data());
  const KeyPtr key(d2i_PUBKEY(nullptr, &bytes, std::ssize(public_der)));
  if (!key || EVP_PKEY_get_security_bits(key.get()) < kMinKeyBits) {
    TlsError();
    return BadInput("the public key is damaged, or too weak");
  }
  return Issue({"gpuward node", key.get(), lifetime, LeafExtensions("clientAuth", "DNS:" + name)},
               state_->certificate.get(), state_->key.get());
}

Result<TlsCredentials> CertificateAuthority::IssueForServer(
    const std::vector<std::string>& names) const {
  std::string listed = fmt::format("DNS:{}", kFleetName);
  for (const std::string& name : names)
    listed += (IsNumericAddress(name) ? ",IP:" : ",DNS:") + name;
  const KeyPtr key = TRY(NewKey());
  // Apple's clients refuse a server's certificate that spans over 825 days.
  const CertificateSpec spec{
      "gpuward server", key.get(), kServerLifetime, LeafExtensions("serverAuth", listed),
      std::chrono::system_clock::to_time_t(std::chrono::system_clock::now() - kServerLifetime)};
  return TlsCredentials{TRY(Issue(spec, state_->certificate.get(), state_->key.get())) + Pem(),
                        PemOf(key)};
}

}  // namespace gpuward::net
