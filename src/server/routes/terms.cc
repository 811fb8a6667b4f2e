// What people decide about nodes. Each change is stored together with its record in the audit log.

#include "api/fleet_shapes.h"
#include "base/text/strings.h"
#include "server/routes/handlers.h"

namespace gpuward::server::routes {
namespace {

constexpr std::size_t kLongestText = 1024;
constexpr std::size_t kMaxDeclaredAtOnce = 1000;

/// Answers with the nodes as they then are.
Answering Change(const Call& call, RouteResult<std::vector<std::string>> nodes, Receipt deed,
                 std::function<void(NodeRow&)> change) {
  const std::vector<std::string> names = co_await OrRefuse(std::move(nodes));
  Result<> stored = co_await call.services.database_worker.Run(
      [names, deed = std::move(deed), change = std::move(change)](FleetStore& records) {
        return records.ChangeNodes([&]() -> Result<> {
          for (Receipt record = deed; const std::string& name : names) {
            NodeRow node = TRY(records.GetNode(name));
            change(node);
            TRY(records.PutTerms(name, node.spec));
            record.node = name;
            TRY(records.Enter(record, false));
          }
          return {};
        });
      });
  co_await OrRefuse(std::move(stored));
  co_await OrRefuse(co_await call.services.registry_sync.CatchUp(call.services.database_worker));
  wire::ApiReply answers;
  for (const std::string& name : names) {
    if (const auto entry = call.services.registry.Find(name))
      answers.nodes.push_back(call.View(*entry));
  }
  co_return api::Present(call.encoded, answers,
                         [&] { return api::NodesJson(answers.nodes, false); });
}

Answering ChangeOne(const Call& call, Action action, std::string value,
                    std::function<void(NodeRow&)> change) {
  const auto names = [&]() -> RouteResult<std::vector<std::string>> {
    if (value.size() > kLongestText)
      return Refusal(400, "bad_parameter", fmt::format("a reason may have {} bytes", kLongestText));
    return std::vector{TRY(call.TheNode())->name};
  }();
  return Change(call, names, call.Deed("", action, std::move(value)), std::move(change));
}

RouteResult<std::vector<std::string>> ReadDeclaration(const Call& call, Declaration& declaration) {
  const std::optional<HostList> hosts = TRY(call.Hosts());
  const auto gpus = TRY(call.arguments.Integer("gpus", 0, NodeConnections::kMaxGpus));
  const std::string properties = call.arguments.Text("properties").value_or("");
  if (!hosts || !hosts->Globs().empty() || hosts->Names().size() > kMaxDeclaredAtOnce || !gpus ||
      properties.size() > kLongestText) {
    return Refusal(
        400, "bad_parameter",
        fmt::format(
            "it takes gpus, and in node up to {} names and no glob; properties may have {} bytes",
            kMaxDeclaredAtOnce, kLongestText));
  }
  declaration.gpus = static_cast<int>(*gpus);
  declaration.processors =
      static_cast<int>(TRY(call.arguments.Integer("processors", 0, INT32_MAX)).value_or(0));
  if (!properties.empty()) {
    for (const std::string_view property : Split(properties, ','))
      declaration.properties.emplace_back(Trim(property));
  }
  std::vector<std::string> names = hosts->Names();
  for (std::string& name : names) {
    const NodeRegistry& registry = call.services.registry;
    const auto entry =
        registry.Find(name) ? registry.Find(name) : registry.Find(std::string(ShortHostName(name)));
    if (entry && (ShortHostName(entry->name) == name || entry->name == ShortHostName(name)))
      name = entry->name;
  }
  return names;
}

}  // namespace

Answering Declare(const Call& call) {
  Declaration declaration;
  auto names = ReadDeclaration(call, declaration);
  return Change(call, std::move(names),
                call.Deed("", Action::kDeclare, std::to_string(declaration.gpus)),
                [declaration](NodeRow& node) {
                  node.spec.removed = false;
                  node.spec.declared = declaration;
                  node.spec.declared->node = node.name;
                });
}

Answering Drain(const Call& call) {
  const std::string reason = call.arguments.Text("reason").value_or("");
  return ChangeOne(call, Action::kDrain, reason,
                   [reason](NodeRow& node) { node.spec.drain = reason; });
}

Answering Resume(const Call& call) {
  return ChangeOne(call, Action::kResume, "", [](NodeRow& node) { node.spec.drain.reset(); });
}

Answering Revoke(const Call& call) {
  return ChangeOne(call, Action::kRevoke, "", [](NodeRow& node) {
    node.spec.key.clear();
    node.spec.revoked_at = std::chrono::system_clock::now();
    node.spec.revoked_in = node.revision;
  });
}

Answering Remove(const Call& call) {
  return ChangeOne(call, Action::kRemove, "", [](NodeRow& node) {
    node.spec = {.removed = true, .revoked_in = node.spec.revoked_in};
  });
}

}  // namespace gpuward::server::routes
