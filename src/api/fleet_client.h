// What gpuward's own programs ask of a fleet's server. It blocks, and SIGPIPE must be ignored. Each
// thread needs a copy of its own.
#pragma once

#include "api/client.h"
#include "model/control.h"
#include "net/tls/https_client.h"
#include "snapshot/fleet_messages.h"

namespace gpuward::api {

/// The server's own code, or one of these two.
struct FleetError {
  static constexpr std::string_view kUnreachable = "server_unreachable";
  static constexpr std::string_view kAnswerLost = "answer_lost";

  Error error;
  std::string code;
};

template <typename T>
using FleetResult = std::expected<T, FleetError>;

class FleetClient {
 public:
  /// With no `authorities`, the server has to have the one that the token names.
  static Result<FleetClient> Open(const std::string& servers, const std::string& token,
                                  const std::string& authorities);

  /// The encoded answer.
  FleetResult<std::string> Call(std::string_view method, std::string_view route,
                                const Parameters& parameters,
                                std::chrono::nanoseconds extra_time = {});

  Result<snapshot::Answers> Ask(std::string_view method, std::string_view route,
                                const Parameters& parameters);

  /// If the answer is lost, the receipt says that the outcome is unknown.
  FleetResult<Receipt> Run(const std::string& node, const Command& command);

 private:
  FleetClient(const net::HttpsClient& https, std::string headers)
      : https_(https), headers_(std::move(headers)) {}

  net::HttpsClient https_;
  std::string headers_;
};

/// "/v1/nodes/NODE/WHAT".
std::string RouteOf(std::string_view node, std::string_view what);

}  // namespace gpuward::api
