// Loads the fleet's certificate authority, and issues the token `admin` under it. The functions
// block while the database works.
#pragma once

#include <string>

#include "net/tls/certificates.h"
#include "server/records/fleet_store.h"

namespace gpuward::server {

inline constexpr const char* kAdminTokenName = "admin";

/// Reads a certificate and its key from two files.
Result<net::TlsCredentials> ReadCredentials(const std::string& certificate, const std::string& key);

/// Loads the site's authority from the two files. If their names are empty, it loads the server's
/// own authority from the database, and creates that authority first if there is none.
Result<net::CertificateAuthority> LoadAuthority(const std::string& certificate,
                                                const std::string& key, FleetStore& database);

/// Replaces the token `admin`, records that in the audit log, and returns the new token's text.
/// Call it in a transaction.
Result<std::string> ReplaceAdminToken(FleetStore& database,
                                      const net::CertificateAuthority& authority);

}  // namespace gpuward::server
