// The handlers about repairs. They ask no node, so they also answer for a node that is rebooting.

#include "api/repair_documents.h"
#include "server/routes/handlers.h"

namespace gpuward::server::routes {
namespace {

struct RepairingNode {
  std::shared_ptr<const NodeEntry> entry;
  bool is_connected;
};

RepairList ListRepairs(const std::vector<RepairingNode>& nodes, std::vector<std::string> unknown) {
  RepairList list{.unknown_nodes = std::move(unknown)};
  for (const auto& [entry, is_connected] : nodes) {
    const NodeSummary& summary = entry->status.summary;
    for (const Repair& repair : summary.repairs)
      list.repairs.push_back({entry->name, summary.simulated, is_connected, repair});
  }
  return list;
}

}  // namespace

AsyncResponse Repairs(const ServerRequest& request) {
  const std::optional<HostList> hosts = co_await Try(request.Hosts());
  NodeRegistry& registry = request.services.registry;
  std::vector<RepairingNode> nodes;
  for (const auto& [name, entry] : registry.All()) {
    const NodeStatus& status = entry->status;
    if (status.summary.repairs.empty() || entry->spec.removed || (hosts && !hosts->Covers(name)))
      continue;
    nodes.push_back(
        {entry, status.connected && registry.Replicas().alive.contains(status.replica)});
  }
  std::vector<std::string> unknown;
  if (hosts) {
    std::ranges::copy_if(hosts->Names(), std::back_inserter(unknown),
                         [&](const std::string& name) { return !registry.Find(name); });
  }
  co_return co_await request.services.background.Run(
      [nodes = std::move(nodes), unknown = std::move(unknown), encoded = request.encoded] {
        return api::RepairsResponse(encoded, ListRepairs(nodes, unknown));
      });
}

AsyncResponse Breaker(const ServerRequest& request) {
  const BreakerStatus status = co_await Try(co_await request.services.breaker.Update());
  co_return api::BreakerResponse(request.encoded, status);
}

AsyncResponse ResetBreaker(const ServerRequest& request) {
  RepairBreaker& breaker = request.services.breaker;
  co_await Try(co_await breaker.Reset(request.AuditRecord("", Action::kBreakerReset)));
  const BreakerStatus status = co_await Try(co_await breaker.Update());
  co_return api::BreakerResponse(request.encoded, status);
}

}  // namespace gpuward::server::routes
