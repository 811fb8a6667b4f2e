#include "server/nodes/registry.h"

#include <algorithm>

#include "control/drain_reason.h"
#include "control/node_text.h"
#include "server/nodes/host_check.h"

namespace gpuward::server {
namespace {

/// Returns the operator's reason, or else says that the scheduler has the node drained.
std::string WhyDrained(const NodeEntry& entry) {
  const DrainStatus& drain = entry.status.summary.drain;
  if (entry.spec.drain_reason || !IsDrainedAtScheduler(drain))
    return entry.spec.drain_reason.value_or("");
  return DescribeSchedulerDrain(drain);
}

/// Returns why a node that is not connected is drained. Its scheduler cannot be asked any longer.
std::string LastKnownDrain(const NodeEntry& entry) {
  const std::string why = WhyDrained(entry);
  if (why.empty()) return {};
  return (entry.spec.drain_reason ? "drained: " : "last reported as ") + why;
}

/// Returns the reason to show for a GPU whose node is not connected.
std::string WhyUnseen(const GpuSummary& gpu) {
  std::string why = "its node is not connected";
  if (gpu.health != Health::kOk)
    why += fmt::format("; last reported as {}: {}", EnumName(gpu.health), gpu.reason);
  return why;
}

void SetState(NodeView& view, const NodeEntry& entry, const ReplicaLiveness& liveness,
              WallTime now) {
  const NodeStatus& status = entry.status;
  const auto set = [&](NodeState state, std::string reason, std::optional<WallTime> since) {
    view.state = state;
    view.reason = std::move(reason);
    view.since = since;
  };
  if (entry.spec.revoked_at) {
    set(NodeState::kDown, std::string(kRevokedReason), entry.spec.revoked_at);
  } else if (status.replica.empty()) {
    set(NodeState::kUnknown,
        entry.spec.key.empty() ? std::string(kNotJoinedReason)
                               : "the node has joined, but its agent has not connected",
        {});
  } else if (!status.connected) {
    set(NodeState::kDown, status.down_reason, status.since);
  } else if (liveness.alive.contains(status.replica)) {
    const bool is_drained = view.drained || IsDrainedAtScheduler(status.summary.drain);
    set(is_drained ? NodeState::kDrained : NodeState::kUp, WhyDrained(entry), status.since);
  } else {
    const auto stop = liveness.stopped_at.find(status.replica);
    const WallTime since = stop == liveness.stopped_at.end() ? liveness.started_at : stop->second;
    std::chrono::abs(now - since) < kReconnectGracePeriod
        ? set(NodeState::kUnknown,
              "the node's server stopped, and the node has not reconnected yet", since)
        : set(NodeState::kDown, "the node did not reconnect after its server stopped", since);
  }
}

void CountGpus(NodeView& view, const std::vector<GpuSummary>& gpus) {
  const int declared = view.declared ? view.declared->gpus : 0;
  const auto present = static_cast<int>(
      std::ranges::count_if(gpus, [](const GpuSummary& g) { return g.index.has_value(); }));
  view.gpus = std::max(declared, static_cast<int>(gpus.size()));
  view.missing = view.reported_at ? view.gpus - present : 0;
  for (std::ptrdiff_t max_alike = 0; const GpuSummary& gpu : gpus) {
    if (gpu.identity.name == view.model) continue;
    const auto alike = std::ranges::count(
        gpus, gpu.identity.name,
        [](const GpuSummary& g) -> const std::string& { return g.identity.name; });
    if (alike > max_alike) view.model = gpu.identity.name;
    max_alike = std::max(max_alike, alike);
    view.other_models = static_cast<int>(std::ssize(gpus) - max_alike);
  }
}

void SumUpHealthAndLoad(NodeView& view, const std::vector<GpuSummary>& gpus) {
  const HealthReason* own = WorstFinding(view.summary.findings);
  view.health = own ? own->severity : Health::kOk;
  if (own) view.problem = own->message;
  int measured = 0;
  for (const GpuSummary& gpu : gpus) {
    if (gpu.health > view.health) {
      view.health = gpu.health;
      view.problem = DisplayName(gpu.AsGpu()) + ": " + gpu.reason;
    }
    if (gpu.allocation == Allocation::kUnallocated && view.state == NodeState::kUp) ++view.free;
    if (const auto watts = gpu[Metric::kPower])
      view.power_watts = view.power_watts.value_or(0) + *watts;
    if (const auto ratio = gpu[Metric::kUtilization]) {
      ++measured;
      view.utilization = view.utilization.value_or(0) + *ratio;
    }
  }
  if (view.utilization) *view.utilization /= measured;
  if (view.gpus > std::ssize(gpus) && view.health != Health::kLost) {
    view.health = Health::kLost;
    view.problem =
        fmt::format("{} GPUs are declared, but the node has reported {}", view.gpus, gpus.size());
  }
  // The node's own failure is often the reason why its GPUs are lost.
  if (own && own->severity == Health::kFailed) view.problem = own->message;
}

/// Returns the UUIDs under which the node is indexed. A node whose replica has stopped stays in the
/// index, because that does not change its entry.
std::vector<std::string_view> IndexedUuids(const NodeEntry* entry) {
  if (!entry || !entry->status.connected || entry->spec.revoked_at || entry->spec.removed)
    return {};
  return UniqueUuidsOf(entry->status.summary);
}

}  // namespace

NodeView BuildNodeView(const NodeEntry& entry, const ReplicaLiveness& liveness, WallTime now,
                       bool with_gpus) {
  const NodeStatus& status = entry.status;
  const NodeSummary& summary = status.summary;
  NodeView view{.name = entry.name,
                .drained = entry.spec.drain_reason.has_value(),
                .declared = entry.spec.declared,
                .address = status.address,
                .reported_at = status.reported_at,
                .summary = with_gpus ? summary
                                     : NodeSummary{.simulated = summary.simulated,
                                                   .version = summary.version,
                                                   .listen = summary.listen,
                                                   .findings = summary.findings,
                                                   .runs_repairs = summary.runs_repairs,
                                                   .drain = summary.drain}};
  view.summary.jobs.clear();  // No client reads them.
  view.host_name = status.host.name;
  if (!entry.spec.key.empty()) view.refused_hosts = RecentRefusals(entry.spec.refused_hosts, now);
  SetState(view, entry, liveness, now);
  // The node may not have heard of the drain yet, or may be of a release that never does.
  view.summary.drain.operator_reason = entry.spec.drain_reason.value_or("");
  if (!view.IsConnected()) view.problem = LastKnownDrain(entry);
  CountGpus(view, summary.gpus);
  if (view.IsConnected()) {
    SumUpHealthAndLoad(view, summary.gpus);
    return view;
  }
  view.summary.findings.clear();
  for (GpuSummary& gpu : view.summary.gpus) {
    gpu.values.clear();
    gpu.holders.clear();
    gpu.links.reset();
    gpu.idle_seconds.reset();
    gpu.idle_is_lower_bound = false;
    gpu.allocation = Allocation::kUnavailable;
    if (gpu.compute_mode) gpu.compute_mode = ComputeMode::kUnknown;
    if (gpu.health < Health::kUnresponsive) gpu.reason = WhyUnseen(gpu);
    gpu.health = std::max(gpu.health, Health::kUnresponsive);
  }
  return view;
}

NodeEntry MergeRow(const NodeEntry* known, StoredNode row) {
  NodeEntry merged{std::move(row.name), row.revision, std::move(row.spec)};
  if (row.status && (!known || row.status->session >= known->status.session)) {
    merged.status = *std::move(row.status);
  } else if (known) {
    merged.status = known->status;
  }
  return merged;
}

std::shared_ptr<const NodeEntry> NodeRegistry::Find(const std::string& name) const {
  if (const auto exact = entries_.find(name);
      exact != entries_.end() && !exact->second->spec.removed)
    return exact->second;
  std::shared_ptr<const NodeEntry> found;
  for (auto next = entries_.lower_bound(name + ".");
       next != entries_.end() && ShortHostName(next->first) == name; ++next) {
    if (next->second->spec.removed) continue;
    if (found) return nullptr;
    found = next->second;
  }
  return found;
}

std::vector<std::string> NodeRegistry::Apply(std::vector<StoredNode> rows) {
  std::vector<std::string> changed;
  for (StoredNode& row : rows) {
    revision_ = std::max(revision_, row.revision);
    std::shared_ptr<const NodeEntry>& entry = entries_[row.name];
    if (entry && entry->revision >= row.revision) continue;
    changed.push_back(row.name);
    Replace(entry, std::make_shared<NodeEntry>(MergeRow(entry.get(), std::move(row))));
  }
  return changed;
}

void NodeRegistry::SetStatus(const std::string& name, NodeStatus status) {
  std::shared_ptr<const NodeEntry>& entry = entries_.at(name);
  Replace(entry,
          std::make_shared<NodeEntry>(name, entry->revision, entry->spec, std::move(status)));
}

void NodeRegistry::Replace(std::shared_ptr<const NodeEntry>& entry,
                           std::shared_ptr<const NodeEntry> next) {
  uuids_.Update(next->name, IndexedUuids(entry.get()), IndexedUuids(next.get()));
  entry = std::move(next);
}

const std::string* NodeRegistry::FindOtherConnected(const std::set<std::string>& nodes,
                                                    const std::string& node) const {
  const auto other = std::ranges::find_if(nodes, [&](const std::string& name) {
    return name != node && liveness_.alive.contains(entries_.at(name)->status.replica);
  });
  return other == nodes.end() ? nullptr : &*other;
}

std::vector<DuplicateUuid> NodeRegistry::DuplicateUuidsOf(const NodeEntry& entry) const {
  std::vector<DuplicateUuid> duplicates;
  if (!liveness_.alive.contains(entry.status.replica)) return duplicates;
  for (const std::string_view uuid : IndexedUuids(&entry)) {
    const auto shared = uuids_.Shared().find(uuid);
    if (shared == uuids_.Shared().end()) continue;
    if (const std::string* other = FindOtherConnected(shared->second, entry.name))
      duplicates.push_back({shared->first, *other});
  }
  return duplicates;
}

std::map<std::string, std::vector<DuplicateUuid>> NodeRegistry::AllDuplicateUuids() const {
  std::map<std::string, std::vector<DuplicateUuid>> duplicates;
  for (const auto& [uuid, nodes] : uuids_.Shared()) {
    for (const std::string& name : nodes) {
      if (!duplicates.contains(name)) duplicates[name] = DuplicateUuidsOf(*entries_.at(name));
    }
  }
  std::erase_if(duplicates, [](const auto& node) { return node.second.empty(); });
  return duplicates;
}

}  // namespace gpuward::server
