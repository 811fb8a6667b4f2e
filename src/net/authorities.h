// Finds the certificate authorities that this host trusts. Any thread may call the function.
#pragma once

#include <string>

namespace gpuward::net {

/// Returns the file in `SSL_CERT_FILE`, or the system's bundle, or an empty string if there is
/// none. libcurl's own default is no help, because the packages bring a libcurl that was built
/// elsewhere. The container image has no authorities at all, and uses its host's, which are under
/// `sysroot`.
std::string FindAuthorities(const std::string& sysroot);

}  // namespace gpuward::net
