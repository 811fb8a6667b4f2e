#include "server/roster.h"

#include <algorithm>

#include "server/host_check.h"

namespace gpuward::server {
namespace {

void Place(NodeView& view, const Member& member, const Liveness& liveness, WallTime now) {
  const Presence& presence = member.presence;
  const auto set = [&](NodeState state, std::string reason, std::optional<WallTime> since) {
    view.state = state;
    view.reason = std::move(reason);
    view.since = since;
  };
  if (member.terms.revoked_at) {
    set(NodeState::kDown, "it has been revoked", member.terms.revoked_at);
  } else if (presence.replica.empty()) {
    set(NodeState::kUnknown,
        member.terms.key.empty() ? "it is declared, but has not joined"
                                 : "it has joined, but its agent has not connected",
        {});
  } else if (!presence.connected) {
    set(NodeState::kDown, presence.why_down, presence.since);
  } else if (liveness.alive.contains(presence.replica)) {
    set(view.drained ? NodeState::kDrained : NodeState::kUp, member.terms.drain.value_or(""),
        presence.since);
  } else {
    const auto end = liveness.ended.find(presence.replica);
    const WallTime since = end == liveness.ended.end() ? liveness.started : end->second;
    std::chrono::abs(now - since) < kTimeToComeBack
        ? set(NodeState::kUnknown, "its server has ended, and it has yet to come back", since)
        : set(NodeState::kDown, "it did not come back after its server ended", since);
  }
}

void Count(NodeView& view, const std::vector<GpuBrief>& gpus) {
  const int declared = view.declared ? view.declared->gpus : 0;
  const auto present = static_cast<int>(
      std::ranges::count_if(gpus, [](const GpuBrief& g) { return g.index.has_value(); }));
  view.gpus = std::max(declared, static_cast<int>(gpus.size()));
  view.missing = view.reported_at ? view.gpus - present : 0;
  for (std::ptrdiff_t most = 0; const GpuBrief& gpu : gpus) {
    if (gpu.identity.name == view.model) continue;
    const auto alike =
        std::ranges::count(gpus, gpu.identity.name,
                           [](const GpuBrief& g) -> const std::string& { return g.identity.name; });
    if (alike > most) view.model = gpu.identity.name;
    most = std::max(most, alike);
    view.other_models = static_cast<int>(std::ssize(gpus) - most);
  }
}

void Assess(NodeView& view, const std::vector<GpuBrief>& gpus) {
  view.health = Health::kOk;
  int measured = 0;
  for (const GpuBrief& gpu : gpus) {
    if (gpu.health > view.health) {
      view.health = gpu.health;
      view.trouble = Designation(gpu.AsGpu()) + ": " + gpu.reason;
    }
    if (gpu.allocation == Allocation::kUnallocated && !view.drained) ++view.free;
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
    view.trouble =
        fmt::format("{} GPUs are declared, and it has reported {}", view.gpus, gpus.size());
  }
}

}  // namespace

NodeView ViewOf(const Member& member, const Liveness& liveness, WallTime now, bool with_gpus) {
  const Presence& presence = member.presence;
  const Brief& brief = presence.brief;
  NodeView view{.name = member.name,
                .drained = member.terms.drain.has_value(),
                .declared = member.terms.declared,
                .address = presence.address,
                .reported_at = presence.reported_at,
                .brief = with_gpus ? brief
                                   : Brief{.simulated = brief.simulated,
                                           .version = brief.version,
                                           .listen = brief.listen}};
  view.host_name = presence.host.name;
  if (!member.terms.key.empty()) view.refused_hosts = StillTrying(member.terms.refused_hosts, now);
  Place(view, member, liveness, now);
  if (!view.IsConnected() && !member.terms.drain.value_or("").empty())
    view.trouble = "drained: " + member.terms.drain.value_or("");
  Count(view, brief.gpus);
  if (view.IsConnected()) {
    Assess(view, brief.gpus);
    return view;
  }
  for (GpuBrief& gpu : view.brief.gpus) {
    gpu.values.clear();
    gpu.allocation = Allocation::kUnavailable;
    if (gpu.compute_mode) gpu.compute_mode = ComputeMode::kUnknown;
    if (gpu.health < Health::kUnresponsive) gpu.reason = "its node is not connected";
    gpu.health = std::max(gpu.health, Health::kUnresponsive);
  }
  return view;
}

std::shared_ptr<const Member> Roster::Find(const std::string& name) const {
  if (const auto exact = members_.find(name);
      exact != members_.end() && !exact->second->terms.removed)
    return exact->second;
  std::shared_ptr<const Member> found;
  for (auto next = members_.lower_bound(name + ".");
       next != members_.end() && ShortHostName(next->first) == name; ++next) {
    if (next->second->terms.removed) continue;
    if (found) return nullptr;
    found = next->second;
  }
  return found;
}

std::vector<std::string> Roster::Apply(std::vector<NodeRow> rows) {
  std::vector<std::string> news;
  for (NodeRow& row : rows) {
    revision_ = std::max(revision_, row.revision);
    std::shared_ptr<const Member>& member = members_[row.name];
    if (member && member->revision >= row.revision) continue;
    const bool newer =
        row.presence && (!member || row.presence->session >= member->presence.session);
    Presence presence;
    if (newer) {
      presence = *std::move(row.presence);
    } else if (member) {
      presence = member->presence;
    }
    member =
        std::make_shared<Member>(row.name, row.revision, std::move(row.terms), std::move(presence));
    news.push_back(std::move(row.name));
  }
  return news;
}

void Roster::SetPresence(const std::string& name, Presence presence) {
  std::shared_ptr<const Member>& member = members_.at(name);
  member = std::make_shared<Member>(name, member->revision, member->terms, std::move(presence));
}

}  // namespace gpuward::server
