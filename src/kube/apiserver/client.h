// Blocking requests to Kubernetes's API server.
#pragma once

#include <string>
#include <string_view>

#include "kube/apiserver/access.h"
#include "net/tls/https_client.h"

namespace gpuward::kube {

/// Tokens and certificates are rotated under a running program, so make one for each spell of work.
class ApiClient {
 public:
  static Result<ApiClient> For(const Access& access);

  /// Gives the answer's body. A refusal is an error in the server's words, with the code `EEXIST`
  /// for a conflict.
  Result<std::string> Ask(std::string_view method, std::string_view path,
                          std::string_view content_type, std::string_view body);

 private:
  ApiClient(net::TlsContext context, const Access& access);

  net::HttpsClient https_;
  std::string prefix_;
  std::string headers_;
};

}  // namespace gpuward::kube
