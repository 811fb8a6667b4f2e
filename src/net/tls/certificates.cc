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

constexpr auto kAuthorityLife = 30 * 365 * 24h;
constexpr auto kServerLife = 365 * 24h;
constexpr int kMinKeyBits = 112;

struct Wanted {
  std::string common_name;
  EVP_PKEY* key;
  std::chrono::seconds life;
  std::vector<std::pair<int, std::string>> extensions;
  // One that a clock which is ahead has issued must still hold once that clock is put right.
  std::time_t start = 0;
};

Result<Key> NewKey() {
  Key key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  if (!key) return Fail("cannot make a key: " + TlsError());
  return key;
}

std::string Written(const std::function<void(BIO*)>& write) {
  const Owned<BIO, BIO_free> output(BIO_new(BIO_s_mem()));
  write(output.get());
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(output.get(), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

std::string PemOf(const Key& key) {
  return Written([&](BIO* out) {
    PEM_write_bio_PrivateKey(out, key.get(), nullptr, nullptr, 0, nullptr, nullptr);
  });
}

/// With no `issuer` it signs itself.
Result<std::string> Issue(const Wanted& wanted, X509* issuer, EVP_PKEY* signer) {
  const Certificate owned(X509_new());
  X509* made = owned.get();
  if (!issuer) issuer = made;
  X509_set_version(made, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), *ParseUnsigned(RandomHex(8), 16) | 1);
  ASN1_TIME_set(X509_getm_notBefore(made), wanted.start);
  X509_gmtime_adj(X509_getm_notAfter(made), wanted.life.count());
  X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>(wanted.common_name.c_str()), -1,
                             -1, 0);
  X509_set_issuer_name(made, X509_get_subject_name(issuer));
  bool sound = X509_set_pubkey(made, wanted.key) == 1;

  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, made, nullptr, nullptr, 0);
  auto extensions = wanted.extensions;
  extensions.emplace_back(NID_subject_key_identifier, "hash");
  if (issuer != made) extensions.emplace_back(NID_authority_key_identifier, "keyid,issuer");
  for (const auto& [id, value] : extensions) {
    const Owned<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, &context, id, value.c_str()));
    sound = sound && extension != nullptr && X509_add_ext(made, extension.get(), -1) == 1;
  }
  const EVP_MD* digest = EVP_PKEY_is_a(signer, "ED25519") == 1 ? nullptr : EVP_sha256();
  if (!sound || X509_sign(made, signer, digest) <= 0)
    return Fail("cannot issue a certificate: " + TlsError());
  return Written([&](BIO* out) { PEM_write_bio_X509(out, made); });
}

std::vector<std::pair<int, std::string>> LeafExtensions(std::string use, std::string names) {
  return {{NID_basic_constraints, "critical,CA:FALSE"},
          {NID_key_usage, "critical,digitalSignature"},
          {NID_ext_key_usage, std::move(use)},
          {NID_subject_alt_name, std::move(names)}};
}

}  // namespace

struct Authority::State {
  Certificate certificate;
  Key key;
  std::string pem;
  std::string pin;
};

Result<KeyPair> NewKeyPair() {
  const Key key = TRY(NewKey());
  return KeyPair{PemOf(key), Written([&](BIO* out) { i2d_PUBKEY_bio(out, key.get()); })};
}

std::string Sha256(std::string_view bytes) {
  std::array<unsigned char, 32> digest{};
  EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr);
  return Hex({reinterpret_cast<char*>(digest.data()), digest.size()});
}

Result<Credentials> Authority::Found() {
  const Key key = TRY(NewKey());
  const Wanted wanted{"gpuward fleet " + RandomHex(4),
                      key.get(),
                      kAuthorityLife,
                      {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                       {NID_key_usage, "critical,keyCertSign"}}};
  return Credentials{TRY(Issue(wanted, nullptr, key.get())), PemOf(key)};
}

Result<Authority> Authority::Load(const Credentials& credentials) {
  Certificate certificate = std::move(TRY(ReadCertificates(credentials.certificate)).front());
  Key key = TRY(ReadKey(credentials.key));
  if (X509_check_ca(certificate.get()) == 0)
    return BadInput("the certificate is not an authority's");
  if (X509_check_private_key(certificate.get(), key.get()) != 1)
    return BadInput("the key is not the certificate's");
  std::string pem = Written([&](BIO* out) { PEM_write_bio_X509(out, certificate.get()); });
  std::string pin = PinOf(certificate.get());
  Authority authority;
  authority.state_ = std::make_shared<State>(std::move(certificate), std::move(key), std::move(pem),
                                             std::move(pin));
  return authority;
}

const std::string& Authority::Pem() const { return state_->pem; }
const std::string& Authority::Pin() const { return state_->pin; }

Result<std::string> Authority::IssueForNode(const std::string& name, std::string_view public_der,
                                            std::chrono::seconds life) const {
  const auto* bytes = reinterpret_cast<const unsigned char*>(public_der.data());
  const Key key(d2i_PUBKEY(nullptr, &bytes, std::ssize(public_der)));
  if (!key || EVP_PKEY_get_security_bits(key.get()) < kMinKeyBits) {
    TlsError();
    return BadInput("the public key is damaged, or too weak");
  }
  return Issue({"gpuward node", key.get(), life, LeafExtensions("clientAuth", "DNS:" + name)},
               state_->certificate.get(), state_->key.get());
}

Result<Credentials> Authority::IssueForServer(const std::vector<std::string>& names) const {
  std::string listed = fmt::format("DNS:{}", kFleetName);
  for (const std::string& name : names)
    listed += (IsNumericAddress(name) ? ",IP:" : ",DNS:") + name;
  const Key key = TRY(NewKey());
  // Apple's clients refuse a server's certificate that spans over 825 days.
  const Wanted wanted{
      "gpuward server", key.get(), kServerLife, LeafExtensions("serverAuth", listed),
      std::chrono::system_clock::to_time_t(std::chrono::system_clock::now() - kServerLife)};
  return Credentials{TRY(Issue(wanted, state_->certificate.get(), state_->key.get())) + Pem(),
                     PemOf(key)};
}

}  // namespace gpuward::net
