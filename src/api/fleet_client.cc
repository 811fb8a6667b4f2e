#include "api/fleet_client.h"

#include "api/commands.h"
#include "api/fleet_documents.h"

namespace gpuward::api {
namespace {

constexpr std::chrono::seconds kTimeout{20};

}  // namespace

Result<FleetClient> FleetClient::Open(const std::string& servers, const std::string& token,
                                      const std::string& authorities) {
  const std::optional<std::string> pin = AuthorityPinOf(token);
  if (!pin)
    return BadInput("that is not a gpuward token",
                    "a token is a single word that starts with gpuward_");
  const Result<net::TlsContext> context =
      net::TlsContext::For(net::TlsContext::ClientSettings{.authorities = authorities,
                                                           .pin = authorities.empty() ? *pin : "",
                                                           .by_host_name = !authorities.empty()});
  if (!context) return BadInput("--ca-file: " + context.error().message);
  return FleetClient(
      {*context, TRY(net::ParseServers(servers))},
      fmt::format("Authorization: Bearer {}\r\nAccept: {}\r\n", token, kRecordsType));
}

Result<std::string> FleetClient::Call(std::string_view method, std::string_view route,
                                      const QueryParameters& parameters,
                                      std::chrono::nanoseconds extra_time) {
  const std::string query = QueryOf(parameters);
  const bool in_body = method == "POST";
  Result<net::ClientResponse> reply =
      https_.Send(method, fmt::format("{}?{}", route, in_body ? "" : query), headers_,
                  in_body ? std::string_view(query) : "", kTimeout + extra_time);
  if (!reply) {
    const bool sent = reply.error().system_code == ECONNABORTED;
    reply.error().code = sent ? ErrorCode::kAnswerLost : ErrorCode::kServerUnreachable;
    return Failure(reply.error());
  }
  if (reply->status == 200) return std::move(reply->body);
  return Failure(ErrorFromProblem(*reply));
}

Result<wire::ApiReply> FleetClient::Ask(std::string_view method, std::string_view route,
                                        const QueryParameters& parameters) {
  return DecodeApiReply(Call(method, route, parameters));
}

Result<Receipt> FleetClient::Run(const std::string& node, const Command& command) {
  const Result<std::string> bytes =
      Call("POST", NodeRoute(node, "commands"), ParametersOf(command), TimeoutOrDefault(command));
  // If a repeated request is refused before it reaches the journal, the first request may still
  // have run.
  if (!bytes && bytes.error().code != ErrorCode::kAnswerLost && !https_.WasSentTwice())
    return std::unexpected(bytes.error());
  const Result<wire::ApiReply> answers = DecodeApiReply(bytes);
  const bool answered = answers && answers->receipts.size() == 1;
  if (answered &&
      (!https_.WasSentTwice() || CodeOf(answers->receipts[0].error) != ErrorCode::kNotRecorded))
    return answers->receipts[0];
  return Receipt{
      node, command, Outcome::kUnknown,
      Error{ErrorCode::kInterrupted, answers ? "the answer was lost" : answers.error().message}};
}

std::string NodeRoute(std::string_view node, std::string_view resource) {
  return fmt::format("{}/{}{}{}", kNodesRoute, node, resource.empty() ? "" : "/", resource);
}

}  // namespace gpuward::api
