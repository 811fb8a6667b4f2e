// What gpuward's own programs ask of a fleet's server. It blocks, and SIGPIPE must be ignored. Each
// thread needs a copy of its own.
#pragma once

#include "api/client.h"
#include "control/command.h"
#include "net/tls/https_client.h"
#include "wire/fleet/messages.h"

namespace gpuward::api {

class FleetClient {
 public:
  /// With no `authorities`, the server has to have the one that the token names.
  static Result<FleetClient> Open(const std::string& servers, const std::string& token,
                                  const std::string& authorities);

  /// Returns the encoded answer. An error has the server's code, or else `kServerUnreachable` or
  /// `kAnswerLost`.
  Result<std::string> Call(std::string_view method, std::string_view route,
                           const Parameters& parameters, std::chrono::nanoseconds extra_time = {});

  Result<wire::ApiReply> Ask(std::string_view method, std::string_view route,
                             const Parameters& parameters);

  /// If the answer is lost, the receipt says that the outcome is unknown.
  Result<Receipt> Run(const std::string& node, const Command& command);

 private:
  FleetClient(const net::HttpsClient& https, std::string headers)
      : https_(https), headers_(std::move(headers)) {}

  net::HttpsClient https_;
  std::string headers_;
};

/// "/v1/nodes/NODE/WHAT".
std::string RouteOf(std::string_view node, std::string_view what);

}  // namespace gpuward::api
