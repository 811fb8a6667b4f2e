// Tokens, and joining with one.

#include <algorithm>

#include "api/fleet_shapes.h"
#include "base/log.h"
#include "base/system/random.h"
#include "base/text/strings.h"
#include "server/auth/secret.h"
#include "server/routes/handlers.h"

namespace gpuward::server::routes {
namespace {

using namespace std::chrono_literals;

constexpr auto kDefaultJoinLife = 1h;
constexpr std::size_t kLongestName = 64;

std::unexpected<net::Response> Bad(std::string_view detail) {
  return Refusal(400, "bad_parameter", detail);
}

RouteResult<Token> ReadToken(const Call& call) {
  const api::Arguments& given = call.arguments;
  const auto role = FromWord<Role>(Lower(given.Text("role").value_or("")));
  if (!role) return Bad("role must be one of " + gpuward::Join(kWords<Role>, ", "));
  Token token{
      .name = Lower(given.Text("name").value_or(fmt::format("{}-{}", Word(*role), RandomHex(4)))),
      .role = *role,
      .created = std::chrono::system_clock::now(),
      .creator = call.token.name,
      .hosts = given.Text("hosts").value_or(""),
      .reusable = *role != Role::kJoin || TRY(given.Flag("reusable"))};
  if (!IsNodeName(token.name) || token.name.size() > kLongestName)
    return Bad(fmt::format(
        "a token's name has up to {} letters, digits, dots, dashes and underscores", kLongestName));
  if (*role == Role::kJoin) token.expires = token.created + kDefaultJoinLife;
  if (const auto text = given.Text("expires"); text && (text != "never" || *role == Role::kJoin)) {
    const auto life = ParseDuration(*text).value_or(0s);
    if (life < 1s || ParseNumber(*text))
      return Bad(fmt::format("expires: {} is not a duration such as 12h or 30d", Quoted(*text)));
    token.expires = token.created + life;
  }
  if (*role != Role::kJoin && given.Text("hosts")) return Bad("only a join token has hosts");
  if (*role == Role::kJoin && token.reusable && token.hosts.empty())
    return Bad("a reusable join token needs the hosts that it is for");
  if (const auto hosts = HostList::Parse(token.hosts); given.Text("hosts") && !hosts)
    return Bad("hosts: " + hosts.error().message);
  return token;
}

/// The node's own name, or its short or long form if that is how the token or the fleet has it.
RouteResult<std::string> NameToJoinAs(const Call& call) {
  std::string name = Lower(call.arguments.Text("node").value_or(""));
  if (!IsNodeName(name))
    return Bad(Quoted(name) + " is not a node's name; choose one with --node-name");
  std::string summary(ShortHostName(name));
  const NodeRegistry::Members& all = call.services.registry.All();
  const auto known = [&](const std::string& as) {
    return all.contains(as) && !all.at(as)->spec.removed;
  };
  const auto hosts = HostList::Parse(call.token.hosts);
  const auto covered = [&](const std::string& as) {
    return call.token.hosts.empty() || (hosts && hosts->Has(as));
  };
  // Under a name of its own it would get the commands that are meant for the longer one.
  if (const auto entry = call.services.registry.Find(name); entry && covered(name))
    return entry->name;
  if (covered(name) && (!known(summary) || !covered(summary))) return name;
  if (covered(summary)) return summary;
  return Refusal(403, "host_not_listed", fmt::format("the token is not for {}", name));
}

/// Why the token may not give the node a new key, if that is so.
RouteResult<void> CheckJoin(const Token& token, const NodeRow& row, const Liveness& liveness) {
  const NodeEntry entry{row.name, 0, row.spec, row.status.value_or(NodeStatus())};
  const NodeView node = ViewOf(entry, liveness, std::chrono::system_clock::now(), false);
  // One that is unknown because its server has ended may well be running.
  if (node.IsConnected() || (node.state == NodeState::kUnknown && entry.status.connected))
    return Refusal(
        409, "node_connected",
        fmt::format("{} is connected, so no token can take its name; revoke it first", row.name));
  if (row.spec.revoked_in > token.revision)
    return Refusal(
        403, "node_revoked",
        fmt::format("{} has been revoked, and takes a token that was made since", row.name));
  if (!row.spec.key.empty() && token.hosts.empty())
    return Refusal(
        409, "name_taken",
        fmt::format("{} has joined before; to replace it, use a token that names it in --hosts",
                    row.name));
  return {};
}

}  // namespace

Answering ListTokens(const Call& call) {
  auto tokens = co_await call.services.database_worker.Run(
      [](FleetStore& records) { return records.Tokens(); });
  const wire::ApiReply answers{.tokens = co_await OrRefuse(std::move(tokens))};
  co_return api::Present(call.encoded, answers, [&] { return api::TokensJson(answers.tokens); });
}

Answering CreateToken(const Call& call) {
  const Token token = co_await OrRefuse(ReadToken(call));
  const Secret secret = NewSecret(call.services.authority);
  const Receipt deed =
      call.Deed("", Action::kTokenCreate, fmt::format("{} ({})", token.name, Word(token.role)));
  auto outcome = co_await call.services.database_worker.Run(
      [token, hash = secret.hash, deed](FleetStore& records) -> Result<bool> {
        bool added = false;
        TRY(records.Sql().Transact(true, [&]() -> Result<> {
          added = TRY(records.AddToken(hash, token));
          if (added) TRY(records.Enter(deed, false));
          return {};
        }));
        return added;
      });
  if (!co_await OrRefuse(std::move(outcome)))
    co_return Refusal(409, "name_taken", "there is a token named " + token.name);
  const wire::ApiReply answers{.tokens = {token}, .secret = secret.text};
  co_return api::Present(call.encoded, answers,
                         [&] { return api::TokensJson(answers.tokens, answers.secret); });
}

Answering RevokeToken(const Call& call) {
  auto outcome = co_await call.services.database_worker.Run(
      [name = call.name,
       deed = call.Deed("", Action::kTokenRevoke, call.name)](FleetStore& records) -> Result<bool> {
        bool removed = false;
        TRY(records.Sql().Transact(true, [&]() -> Result<> {
          removed = IsNodeName(name) && TRY(records.RemoveToken(name));
          if (removed) TRY(records.Enter(deed, false));
          return {};
        }));
        return removed;
      });
  if (!co_await OrRefuse(std::move(outcome)))
    co_return Refusal(404, "unknown_token", "there is no token named " + Quoted(call.name));
  co_return api::Present(call.encoded, {}, [] { return api::TokensJson({}); });
}

Answering Join(const Call& call) {
  const Services& services = call.services;
  const std::string name = co_await OrRefuse(NameToJoinAs(call));
  const std::string key = FromHex(call.arguments.Text("public_key").value_or("")).value_or("");
  auto issued = co_await services.rendering.Run(
      [authority = services.authority, name, key, life = services.certificate_life] {
        return authority.IssueForNode(name, key, life);
      });
  const std::string certificate = co_await OrRefuse(std::move(issued));

  // This replica knows of its own links before the database does.
  std::optional<NodeStatus> here;
  if (const auto entry = services.registry.Find(name); entry && entry->name == name)
    here = entry->status;
  auto outcome = co_await services.database_worker.Run(
      [name, key, here, token = call.token, hash = call.hash, deed = call.Deed(name, Action::kJoin),
       liveness =
           services.registry.TheLiveness()](FleetStore& records) -> Result<RouteResult<void>> {
        RouteResult<void> allowed;
        TRY(records.ChangeNodes([&]() -> Result<> {
          NodeRow row = TRY(records.GetNode(name));
          if (here && (!row.status || here->session >= row.status->session)) row.status = here;
          allowed = CheckJoin(token, row, liveness);
          if (!TRY(records.FindToken(hash)))
            allowed = Refusal(401, "bad_token", "the token has just been used");
          Receipt record = deed;
          if (!allowed)
            record.Reject(
                {ErrorCode::kNotPermitted, api::FromProblem({0, *allowed.error().body}).message});
          TRY(records.Enter(record, false));
          if (!allowed) return {};
          if (!token.reusable) TRY(records.RemoveToken(token.name));
          TRY(records.GiveUpOn(name));
          return records.PutTerms(name, {.key = key,
                                         .drain = row.spec.drain,
                                         .declared = row.spec.declared,
                                         .revoked_in = row.spec.revoked_in});
        }));
        return allowed;
      });
  co_await OrRefuse(co_await OrRefuse(std::move(outcome)));
  std::ignore = co_await services.registry_sync.CatchUp(services.database_worker);
  LogInfo("{} has joined from {}", name, call.address);

  const Enrolment enrolment{
      .node = name, .authority = services.authority.Pem(), .certificate = certificate};
  co_return api::Present(call.encoded, {.enrolment = enrolment}, [&] {
    JsonWriter json;
    json.Object([&] {
      json.Field("node", enrolment.node);
      json.Field("authority", enrolment.authority);
      json.Field("certificate", enrolment.certificate);
    });
    return std::move(json).Finish();
  });
}

}  // namespace gpuward::server::routes
