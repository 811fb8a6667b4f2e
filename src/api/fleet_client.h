// The client with which gpuward's own programs call a fleet's server. Its calls block, and the
// program must ignore SIGPIPE. Each thread needs its own copy of the client.
#pragma once

#include "api/client.h"
#include "control/command.h"
#include "net/tls/https_client.h"
#include "wire/fleet/messages.h"

namespace gpuward::api {

class FleetClient {
 public:
  /// `servers` is a comma-separated list, such as "https://a:9491,b". `authorities` holds the
  /// certificate authorities to trust, in PEM. If `authorities` is empty, the client trusts only
  /// the authority whose fingerprint is part of the token.
  static Result<FleetClient> Open(const std::string& servers, const std::string& token,
                                  const std::string& authorities);

  /// Sends a request, and returns the answer as binary records. `extra_time` is added to the
  /// default timeout. An error has the server's code, or else `kServerUnreachable` or
  /// `kAnswerLost`.
  Result<std::string> Call(std::string_view method, std::string_view route,
                           const QueryParameters& parameters,
                           std::chrono::nanoseconds extra_time = {});

  /// Makes a `Call`, and decodes the answer.
  Result<wire::ApiReply> Ask(std::string_view method, std::string_view route,
                             const QueryParameters& parameters);

  /// Runs a command on a node. If the answer is lost, the receipt's outcome is unknown.
  Result<Receipt> Run(const std::string& node, const Command& command);

 private:
  FleetClient(const net::HttpsClient& https, std::string headers)
      : https_(https), headers_(std::move(headers)) {}

  net::HttpsClient https_;
  std::string headers_;
};

/// Returns "/v1/nodes/NODE/RESOURCE", or "/v1/nodes/NODE" if `resource` is empty.
std::string NodeRoute(std::string_view node, std::string_view resource);

}  // namespace gpuward::api
