#include "net/authorities.h"

#include "base/system/file.h"
#include "base/system/process.h"

namespace gpuward::net {

std::string FindAuthorities(const std::string& sysroot) {
  if (const auto file = GetEnvironmentVariable("SSL_CERT_FILE")) return *file;
  for (const std::string& root : {sysroot, std::string("/")}) {
    for (const char* file : {"/etc/ssl/certs/ca-certificates.crt",
                             "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
      const std::string path = RealPathUnder(root, file);
      if (!path.empty()) return PathUnder(root, path);
    }
  }
  return {};
}

}  // namespace gpuward::net
