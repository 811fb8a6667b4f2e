// The commands under `gpuward token`, and `gpuward join`.

#include <unistd.h>

#include "api/enrolment.h"
#include "api/fleet_documents.h"
#include "base/formats/json_writer.h"
#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "cli/commands/fleet/commands.h"
#include "cli/render/table.h"
#include "cli/source/local_agent.h"
#include "config/directories.h"
#include "model/host_list.h"

namespace gpuward::cli {

Result<ExitStatus> CreateToken(api::FleetClient& client, const DelegatedCommand& call) {
  const wire::ApiReply created =
      TRY(client.Ask("POST", api::kTokensRoute, {call.parameters.begin(), call.parameters.end()}));
  if (call.common.json) return Print(api::TokensJson(created.tokens, created.secret));
  const Token& token = created.tokens.at(0);
  Warn(fmt::format(
      "the token {} {}, and is shown only this once", token.name,
      token.expires ? "lasts until " + FormatLocalTime(*token.expires) : "does not expire"));
  if (!token.reusable)
    Warn("this token works only once; for several nodes, create one with --reusable --hosts HOSTS");
  return Print(created.secret + '\n');
}

Result<ExitStatus> ListTokens(api::FleetClient& client, const DelegatedCommand& call) {
  const std::vector<Token> tokens = TRY(client.Ask("GET", api::kTokensRoute, {})).tokens;
  if (call.common.json) return Print(api::TokensJson(tokens));
  TextTable table({{"NAME"},
                   {"ROLE"},
                   {"CREATED", false, 2},
                   {"BY", false, 1},
                   {"EXPIRES"},
                   {"HOSTS", false, 0, 12, true}});
  for (const Token& token : tokens) {
    const bool expired = token.expires && token.expires < std::chrono::system_clock::now();
    table.Add({{token.name},
               {fmt::format("{}{}", EnumName(token.role), token.reusable ? "" : ", once")},
               {FormatLocalTime(token.created)},
               {token.creator},
               {expired ? "expired" : token.expires.transform(FormatLocalTime).value_or("never"),
                expired ? TextStyle::kDim : TextStyle::kNone},
               {token.hosts}});
  }
  return Print(table.Render(Terminal::OfStdout()));
}

Result<ExitStatus> RevokeToken(api::FleetClient& client, const DelegatedCommand& call) {
  const std::string name = Lower(call.parameters.at("name"));
  // The message does not repeat the name, because the user may have typed the token itself.
  if (!IsNodeName(name) || api::AuthorityPinOf(name))
    return BadInput("that is not a token's name", "`gpuward token list` shows them");
  TRY(client.Ask("DELETE", fmt::format("{}/{}", api::kTokensRoute, name), {}));
  return Print(call.common.json ? api::TokensJson({}) : fmt::format("Revoked {}.\n", name));
}

Result<ExitStatus> JoinFleet(api::FleetClient& client, const DelegatedCommand& call) {
  const config::Config config = TRY(config::Load(call.common.flags));
  if (config.server.empty())
    return BadInput("name the server with --server, by an address that this node can reach");
  // Check this first, so that a failure here does not use up a single-use token.
  const std::string state = config::StateDirectory(config);
  TRY(MakeDirectories(state, 0755));
  if (access(state.c_str(), W_OK) != 0)
    return Fail(FailWithErrno("cannot write to {}", state).error().message,
                "join as the user that the agent runs as");

  const net::KeyPair keys = TRY(net::NewKeyPair());
  std::optional<Enrolment> enrolment =
      TRY(client.Ask("POST", api::kJoinRoute,
                     {{"node", config.node_name}, {"public_key", Hex(keys.public_der)}}))
          .enrolment;
  if (!enrolment) return Fail("the server's answer has no certificate");
  enrolment->servers = config.server;
  enrolment->key = keys.private_pem;
  TRY(api::WriteEnrolment(state + config::kEnrolmentFile, *enrolment));

  const LocalAgent agent = TRY(LocalAgent::Open(call.common.flags, AgentKind::kPersistent));
  const bool notified =
      agent.Call("POST", api::kEnrolledRoute, {}, std::chrono::seconds(5)).has_value();
  JsonWriter json;
  json.Object([&] {
    json.Field("node", enrolment->node);
    json.Field("server", enrolment->servers);
    json.Field("agent_told", notified);
  });
  return Print(call.common.json ? std::move(json).Finish()
                                : Terminal::OfStdout().Wrap(
                                      fmt::format("{} has joined. {}", enrolment->node,
                                                  notified ? "Its agent is connecting."
                                                           : "It connects once its agent runs.")));
}

}  // namespace gpuward::cli
