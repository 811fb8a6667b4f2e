// The handlers that declare, drain, resume, revoke and remove nodes. Each change is stored in one
// transaction with its record in the audit log.

#include "api/fleet_documents.h"
#include "base/text/strings.h"
#include "server/routes/handlers.h"

namespace gpuward::server::routes {
namespace {

constexpr std::size_t kMaxTextBytes = 1024;
constexpr std::size_t kMaxDeclaredAtOnce = 1000;

/// Applies `change` to each of the nodes, and responds with the changed nodes.
AsyncResponse ChangeNodes(const ServerRequest& request, Result<std::vector<std::string>> nodes,
                          Receipt audit_record, std::function<void(StoredNode&)> change) {
  const std::vector<std::string> names = co_await Try(std::move(nodes));
  Result<> stored = co_await request.services.database_worker.Run(
      [names, audit_record = std::move(audit_record),
       change = std::move(change)](FleetStore& records) {
        return records.ChangeNodes([&]() -> Result<> {
          for (Receipt record = audit_record; const std::string& name : names) {
            StoredNode node = TRY(records.GetNode(name));
            change(node);
            TRY(records.PutSpec(name, node.spec));
            record.node = name;
            TRY(records.InsertReceipt(record, false));
          }
          return {};
        });
      });
  co_await Try(std::move(stored));
  co_await Try(co_await request.services.registry_sync.CatchUp(request.services.database_worker));
  wire::ApiReply reply;
  for (const std::string& name : names) {
    if (const auto entry = request.services.registry.Find(name))
      reply.nodes.push_back(request.View(*entry));
  }
  co_return api::EncodedOrJson(request.encoded, reply,
                               [&] { return api::NodesJson(reply.nodes, false); });
}

AsyncResponse ChangeNodeInPath(const ServerRequest& request, Action action,
                               std::function<void(StoredNode&)> change) {
  std::string reason;
  auto names = [&]() -> Result<std::vector<std::string>> {
    reason = TRY(request.parameters.BoundedText("reason", kMaxTextBytes));
    return std::vector{TRY(request.NodeInPath())->name};
  }();
  return ChangeNodes(request, std::move(names), request.AuditRecord("", action, std::move(reason)),
                     std::move(change));
}

/// Fills in `declaration`, and returns the names of the nodes that it is for. A node that is known
/// by the short or the long form of a name keeps the form that it has.
Result<std::vector<std::string>> ReadDeclaration(const ServerRequest& request,
                                                 NodeDeclaration& declaration) {
  const std::optional<HostList> hosts = TRY(request.Hosts());
  const auto gpus = TRY(request.parameters.Integer("gpus", 0, NodeConnections::kMaxGpus));
  const std::string properties = TRY(request.parameters.BoundedText("properties", kMaxTextBytes));
  if (!gpus) return api::BadParameter("gpus", "the parameter is missing");
  if (!hosts || !hosts->Globs().empty() || hosts->Names().size() > kMaxDeclaredAtOnce) {
    return api::BadParameter(
        "node", fmt::format("a declaration needs a list of up to {} names, and accepts no glob",
                            kMaxDeclaredAtOnce));
  }
  declaration.gpus = static_cast<int>(*gpus);
  declaration.processors =
      static_cast<int>(TRY(request.parameters.Integer("processors", 0, INT32_MAX)).value_or(0));
  if (!properties.empty()) {
    for (const std::string_view property : Split(properties, ','))
      declaration.properties.emplace_back(Trim(property));
  }
  std::vector<std::string> names = hosts->Names();
  for (std::string& name : names) {
    const NodeRegistry& registry = request.services.registry;
    const auto entry =
        registry.Find(name) ? registry.Find(name) : registry.Find(std::string(ShortHostName(name)));
    if (entry && (ShortHostName(entry->name) == name || entry->name == ShortHostName(name)))
      name = entry->name;
  }
  return names;
}

}  // namespace

AsyncResponse Declare(const ServerRequest& request) {
  NodeDeclaration declaration;
  auto names = ReadDeclaration(request, declaration);
  return ChangeNodes(request, std::move(names),
                     request.AuditRecord("", Action::kDeclare, std::to_string(declaration.gpus)),
                     [declaration](StoredNode& node) {
                       node.spec.removed = false;
                       node.spec.declared = declaration;
                       node.spec.declared->node = node.name;
                     });
}

AsyncResponse Drain(const ServerRequest& request) {
  const std::string reason = request.parameters.Text("reason").value_or("");
  return ChangeNodeInPath(request, Action::kDrain,
                          [reason](StoredNode& node) { node.spec.drain_reason = reason; });
}

AsyncResponse Resume(const ServerRequest& request) {
  return ChangeNodeInPath(request, Action::kResume,
                          [](StoredNode& node) { node.spec.drain_reason.reset(); });
}

AsyncResponse Revoke(const ServerRequest& request) {
  return ChangeNodeInPath(request, Action::kRevoke, [](StoredNode& node) {
    node.spec.key.clear();
    node.spec.revoked_at = std::chrono::system_clock::now();
    node.spec.revoked_at_revision = node.revision;
  });
}

AsyncResponse Remove(const ServerRequest& request) {
  return ChangeNodeInPath(request, Action::kRemove, [](StoredNode& node) {
    node.spec = {.removed = true, .revoked_at_revision = node.spec.revoked_at_revision};
  });
}

}  // namespace gpuward::server::routes
