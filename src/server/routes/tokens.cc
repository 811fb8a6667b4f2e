// The handlers that list, create and revoke tokens, and that enrol a node with a join token.

#include <algorithm>

#include "api/fleet_documents.h"
#include "base/log.h"
#include "base/system/random.h"
#include "base/text/strings.h"
#include "server/auth/token_secret.h"
#include "server/routes/handlers.h"

namespace gpuward::server::routes {
namespace {

using namespace std::chrono_literals;

constexpr auto kDefaultJoinLifetime = 1h;
constexpr std::size_t kMaxNameBytes = 64;

Result<Token> ReadToken(const ServerRequest& request) {
  const api::RequestParameters& given = request.parameters;
  const auto role = ParseEnum<Role>(Lower(given.Text("role").value_or("")));
  if (!role) return BadInput("role must be one of " + gpuward::Join(kEnumNames<Role>, ", "));
  Token token{.name = Lower(
                  given.Text("name").value_or(fmt::format("{}-{}", EnumName(*role), RandomHex(4)))),
              .role = *role,
              .created = std::chrono::system_clock::now(),
              .creator = request.token.name,
              .hosts = given.Text("hosts").value_or(""),
              .reusable = *role != Role::kJoin || TRY(given.Flag("reusable"))};
  if (!IsNodeName(token.name) || token.name.size() > kMaxNameBytes)
    return BadInput(
        fmt::format("a token's name has up to {} letters, digits, dots, dashes and underscores",
                    kMaxNameBytes));
  if (*role == Role::kJoin) token.expires = token.created + kDefaultJoinLifetime;
  if (const auto text = given.Text("expires"); text && (text != "never" || *role == Role::kJoin)) {
    const auto life = ParseDuration(*text).value_or(0s);
    if (life < 1s || ParseNumber(*text))
      return BadInput(
          fmt::format("expires: {} is not a duration such as 12h or 30d", Quoted(*text)));
    token.expires = token.created + life;
  }
  if (*role != Role::kJoin && given.Text("hosts"))
    return BadInput("only a join token can be limited to a list of hosts");
  if (*role == Role::kJoin && token.reusable && token.hosts.empty())
    return BadInput("a reusable join token needs the hosts that it is for");
  if (const auto hosts = HostList::Parse(token.hosts); given.Text("hosts") && !hosts)
    return BadInput("hosts: " + hosts.error().message);
  return token;
}

/// Returns the name that the node asks for. If the token or the fleet knows the node by the short
/// or the long form of that name, returns that form.
Result<std::string> NameToJoinAs(const ServerRequest& request) {
  std::string name = Lower(request.parameters.Text("node").value_or(""));
  if (!IsNodeName(name))
    return BadInput(Quoted(name) + " is not a valid name for a node",
                    "choose one with --node-name");
  std::string short_name(ShortHostName(name));
  const NodeRegistry::Entries& all = request.services.registry.All();
  const auto known = [&](const std::string& as) {
    return all.contains(as) && !all.at(as)->spec.removed;
  };
  const auto hosts = HostList::Parse(request.token.hosts);
  const auto covered = [&](const std::string& as) {
    return request.token.hosts.empty() || (hosts && hosts->Has(as));
  };
  // A node that joined under the short form of a known name would receive the commands that are
  // meant for the node with the long form.
  if (const auto entry = request.services.registry.Find(name); entry && covered(name))
    return entry->name;
  if (covered(name) && (!known(short_name) || !covered(short_name))) return name;
  if (covered(short_name)) return short_name;
  return Fail(ErrorCode::kHostNotListed, fmt::format("the token is not for {}", name));
}

/// Fails, and says why, if the token may not give this node a new key.
Result<> CheckJoin(const Token& token, const StoredNode& row, const ReplicaLiveness& liveness) {
  const NodeEntry entry{row.name, 0, row.spec, row.status.value_or(NodeStatus())};
  const NodeView node = BuildNodeView(entry, liveness, std::chrono::system_clock::now(), false);
  // A node whose state is unknown because its replica has stopped may well still be running.
  if (node.IsConnected() || (node.state == NodeState::kUnknown && entry.status.connected))
    return Fail(ErrorCode::kNodeConnected,
                fmt::format("{} is connected, so no token can take its name", row.name),
                "revoke the node first");
  if (row.spec.revoked_at_revision > token.revision)
    return Fail(ErrorCode::kNodeRevoked,
                fmt::format("{} has been revoked since this token was created", row.name),
                "create a new join token");
  if (!row.spec.key.empty() && token.hosts.empty())
    return Fail(ErrorCode::kNameTaken, fmt::format("{} has joined before", row.name),
                "to replace the node, use a token that names it in --hosts");
  return {};
}

}  // namespace

AsyncResponse ListTokens(const ServerRequest& request) {
  auto tokens = co_await request.services.database_worker.Run(
      [](FleetStore& records) { return records.Tokens(); });
  const wire::ApiReply reply{.tokens = co_await Try(std::move(tokens))};
  co_return api::EncodedOrJson(request.encoded, reply,
                               [&] { return api::TokensJson(reply.tokens); });
}

AsyncResponse CreateToken(const ServerRequest& request) {
  const Token token = co_await Try(ReadToken(request));
  const TokenSecret secret = NewTokenSecret(request.services.authority);
  const Receipt audit_record = request.AuditRecord(
      "", Action::kTokenCreate, fmt::format("{} ({})", token.name, EnumName(token.role)));
  auto outcome = co_await request.services.database_worker.Run(
      [token, hash = secret.hash, audit_record](FleetStore& records) -> Result<bool> {
        bool added = false;
        TRY(records.Sql().Transact(true, [&]() -> Result<> {
          added = TRY(records.AddToken(hash, token));
          if (added) TRY(records.InsertReceipt(audit_record, false));
          return {};
        }));
        return added;
      });
  if (!co_await Try(std::move(outcome)))
    co_return Fail(ErrorCode::kNameTaken, "there is already a token named " + token.name);
  const wire::ApiReply reply{.tokens = {token}, .secret = secret.text};
  co_return api::EncodedOrJson(request.encoded, reply,
                               [&] { return api::TokensJson(reply.tokens, reply.secret); });
}

AsyncResponse RevokeToken(const ServerRequest& request) {
  auto outcome = co_await request.services.database_worker.Run(
      [name = request.path_value,
       audit_record = request.AuditRecord("", Action::kTokenRevoke, request.path_value)](
          FleetStore& records) -> Result<bool> {
        bool removed = false;
        TRY(records.Sql().Transact(true, [&]() -> Result<> {
          removed = IsNodeName(name) && TRY(records.RemoveToken(name));
          if (removed) TRY(records.InsertReceipt(audit_record, false));
          return {};
        }));
        return removed;
      });
  if (!co_await Try(std::move(outcome)))
    co_return Fail(ErrorCode::kUnknownToken,
                   "there is no token named " + Quoted(request.path_value));
  co_return api::EncodedOrJson(request.encoded, {}, [] { return api::TokensJson({}); });
}

AsyncResponse Join(const ServerRequest& request) {
  const RouteServices& services = request.services;
  const std::string name = co_await Try(NameToJoinAs(request));
  const std::string key = FromHex(request.parameters.Text("public_key").value_or("")).value_or("");
  auto issued = co_await services.background.Run(
      [authority = services.authority, name, key, life = services.certificate_life] {
        return authority.IssueForNode(name, key, life);
      });
  const std::string certificate = co_await Try(std::move(issued));

  // This replica knows of its own fleet connections before the database does.
  std::optional<NodeStatus> local_status;
  if (const auto entry = services.registry.Find(name); entry && entry->name == name)
    local_status = entry->status;
  auto outcome = co_await services.database_worker.Run(
      [name, key, local_status, token = request.token, hash = request.token_hash,
       audit_record = request.AuditRecord(name, Action::kJoin),
       liveness = services.registry.Replicas()](FleetStore& records) -> Result<Result<>> {
        Result<> allowed;
        TRY(records.ChangeNodes([&]() -> Result<> {
          StoredNode row = TRY(records.GetNode(name));
          if (local_status && (!row.status || local_status->session >= row.status->session))
            row.status = local_status;
          allowed = CheckJoin(token, row, liveness);
          if (!TRY(records.FindToken(hash)))
            allowed = Fail(ErrorCode::kBadToken, "another node has just used up the token",
                           "create a new join token");
          Receipt record = audit_record;
          if (!allowed) record.Reject({ErrorCode::kNotPermitted, MessageWithHint(allowed.error())});
          TRY(records.InsertReceipt(record, false));
          if (!allowed) return {};
          if (!token.reusable) TRY(records.RemoveToken(token.name));
          TRY(records.AbandonOpenReceipts(name));
          return records.PutSpec(name, {.key = key,
                                        .drain_reason = row.spec.drain_reason,
                                        .declared = row.spec.declared,
                                        .revoked_at_revision = row.spec.revoked_at_revision});
        }));
        return allowed;
      });
  co_await Try(co_await Try(std::move(outcome)));
  std::ignore = co_await services.registry_sync.CatchUp(services.database_worker);
  LogInfo("{} has joined from {}", name, request.address);

  const Enrolment enrolment{
      .node = name, .authority = services.authority.Pem(), .certificate = certificate};
  co_return api::EncodedOrJson(request.encoded, {.enrolment = enrolment}, [&] {
    return api::JsonObject([&](JsonWriter& json) {
      json.Field("node", enrolment.node);
      json.Field("authority", enrolment.authority);
      json.Field("certificate", enrolment.certificate);
    });
  });
}

}  // namespace gpuward::server::routes
