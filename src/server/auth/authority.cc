#include "server/auth/authority.h"

#include "base/formats/text_file.h"
#include "server/auth/token_secret.h"

namespace gpuward::server {

Result<net::TlsCredentials> ReadCredentials(const std::string& certificate,
                                            const std::string& key) {
  return net::TlsCredentials{TRY(ReadTextFile(certificate)), TRY(ReadTextFile(key))};
}

Result<net::CertificateAuthority> LoadAuthority(const std::string& certificate,
                                                const std::string& key, FleetStore& database) {
  if (certificate.empty())
    return net::CertificateAuthority::Load(
        TRY(database.LoadOrStoreAuthority(TRY(net::CertificateAuthority::Create()))));
  Result<net::CertificateAuthority> site =
      net::CertificateAuthority::Load(TRY(ReadCredentials(certificate, key)));
  if (!site) return BadInput(fmt::format("{} or {}: {}", certificate, key, site.error().message));
  return site;
}

Result<std::string> ReplaceAdminToken(FleetStore& database,
                                      const net::CertificateAuthority& authority) {
  const TokenSecret secret = NewTokenSecret(authority);
  const WallTime now = std::chrono::system_clock::now();
  TRY(database.RemoveToken(kAdminTokenName));
  TRY(database.AddToken(secret.hash, {.name = kAdminTokenName,
                                      .role = Role::kAdmin,
                                      .created = now,
                                      .creator = "server",
                                      .reusable = true}));
  TRY(database.InsertReceipt({"",
                              {.id = RandomHex(8),
                               .time = now,
                               .who = "server",
                               .instructions = {{Action::kTokenCreate, "admin (admin)"}}},
                              Outcome::kDone},
                             false));
  return secret.text;
}

}  // namespace gpuward::server
