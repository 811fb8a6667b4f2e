// Tokens, and joining with one.

#include <unistd.h>

#include "api/enrolment.h"
#include "api/fleet_shapes.h"
#include "base/formats/json_writer.h"
#include "base/text/strings.h"
#include "base/time/timestamp.h"
#include "cli/commands/fleet/commands.h"
#include "cli/source/local_agent.h"
#include "cli/render/table.h"
#include "config/directories.h"
#include "model/host_list.h"

namespace gpuward::cli::fleet {

Result<ExitStatus> CreateToken(FleetClient& client, const FleetCall& call) {
  const wire::ApiReply made =
      TRY(client.Ask("POST", api::kTokensRoute, {call.given.begin(), call.given.end()}));
  if (call.invocation.json) return Print(api::TokensJson(made.tokens, made.secret));
  const Token& token = made.tokens.at(0);
  Warn(fmt::format(
      "the token {} {}, and is shown only this once", token.name,
      token.expires ? "lasts until " + FormatLocalTime(*token.expires) : "does not expire"));
  return Print(made.secret + '\n');
}

Result<ExitStatus> ListTokens(FleetClient& client, const FleetCall& call) {
  const std::vector<Token> tokens = TRY(client.Ask("GET", api::kTokensRoute, {})).tokens;
  if (call.invocation.json) return Print(api::TokensJson(tokens));
  Table table({{"NAME"},
               {"ROLE"},
               {"CREATED", false, 2},
               {"BY", false, 1},
               {"EXPIRES"},
               {"HOSTS", false, 0, 12, true}});
  for (const Token& token : tokens) {
    const bool expired = token.expires && token.expires < std::chrono::system_clock::now();
    table.Add({{token.name},
               {fmt::format("{}{}", Word(token.role), token.reusable ? "" : ", once")},
               {FormatLocalTime(token.created)},
               {token.creator},
               {expired ? "expired" : token.expires.transform(FormatLocalTime).value_or("never"),
                expired ? Tint::kDim : Tint::kNone},
               {token.hosts}});
  }
  return Print(table.Render(Terminal::OfStdout()));
}

Result<ExitStatus> RevokeToken(FleetClient& client, const FleetCall& call) {
  const std::string name = Lower(call.given.at("name"));
  // Not quoted, since it could be the token itself.
  if (!IsNodeName(name) || api::PinIn(name))
    return BadInput("that is not a token's name", "`gpuward token list` shows them");
  TRY(client.Ask("DELETE", fmt::format("{}/{}", api::kTokensRoute, name), {}));
  return Print(call.invocation.json ? api::TokensJson({}) : fmt::format("Revoked {}.\n", name));
}

Result<ExitStatus> JoinFleet(FleetClient& client, const FleetCall& call) {
  const config::Config config = TRY(config::Load(call.invocation.flags));
  if (config.server.empty())
    return BadInput("name the server with --server, as this node is to reach it");
  // Before a token that may work only once is used up.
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

  const NodeSource agent = TRY(NodeSource::Open(call.invocation.flags, Need::kRealAgent));
  const bool told =
      agent.Call("POST", api::kEnrolledRoute, {}, std::chrono::seconds(5)).has_value();
  JsonWriter json;
  json.Object([&] {
    json.Field("node", enrolment->node);
    json.Field("server", enrolment->servers);
    json.Field("agent_told", told);
  });
  return Print(call.invocation.json
                   ? std::move(json).Finish()
                   : Terminal::OfStdout().Wrap(fmt::format(
                         "{} has joined. {}", enrolment->node,
                         told ? "Its agent is connecting." : "It connects once its agent runs.")));
}

}  // namespace gpuward::cli::fleet
