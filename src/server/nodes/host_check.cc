#include "server/nodes/host_check.h"

#include <algorithm>

namespace gpuward::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kRewriteAfter = 1min;
constexpr auto kShownFor = 3min;
constexpr auto kRememberedFor = 24h;

bool Overlap(const std::vector<std::string>& a, const std::vector<std::string>& b) {
  return std::ranges::find_first_of(a, b) != a.end();
}

std::vector<std::string> ExpectedUuids(const NodeSummary& summary) {
  std::vector<std::string> uuids;
  uuids.reserve(summary.gpus.size());
  for (const GpuSummary& gpu : summary.gpus) uuids.push_back(gpu.identity.uuid);
  return uuids;
}

bool IsWithin(const RefusedHost& refused, std::chrono::nanoseconds span, WallTime now) {
  return std::chrono::abs(now - refused.refused_at) < span;
}

}  // namespace

bool IsAnotherHost(const wire::NodeSpec& spec, const wire::NodeStatus& status,
                   const HostIdentity& host, WallTime now) {
  const HostIdentity& known = status.host;
  const auto was_refused = [&](auto matches) {
    return std::ranges::any_of(spec.refused_hosts, [&](const RefusedHost& refused) {
      return IsWithin(refused, kRememberedFor, now) && matches(refused.host);
    });
  };
  if (status.host_key != spec.key) return false;  // No host has connected since the join.
  if (!host.agent_run.empty()) {
    if (host.agent_run == known.agent_run) return false;
    if (was_refused([&](const HostIdentity& other) { return other.agent_run == host.agent_run; }))
      return true;
  }
  if (Overlap(host.gpus, ExpectedUuids(status.summary))) return false;
  if (was_refused([&](const HostIdentity& other) { return Overlap(other.gpus, host.gpus); }))
    return true;
  if (!host.product_uuid.empty() && !known.product_uuid.empty())
    return host.product_uuid != known.product_uuid;
  // The node's driver may be broken, or the node may never have had a working one.
  if (host.gpus.empty() || status.original_gpus.empty()) return false;
  // All the node's GPUs may have been replaced, but hardly together with its address or its name.
  return host.address != known.address ||
         (!host.name.empty() && !known.name.empty() && host.name != known.name);
}

bool ShouldReplaceHolder(const wire::NodeSpec& spec, const wire::NodeStatus& status,
                         const HostIdentity& host, const HostIdentity& holder) {
  return status.host_key == spec.key && Overlap(host.gpus, status.original_gpus) &&
         !Overlap(holder.gpus, status.original_gpus);
}

std::vector<std::string> OriginalGpus(const std::vector<std::string>& before,
                                      const NodeSummary& summary) {
  std::vector<std::string> present = PresentUuids(summary);
  if (!Overlap(before, present) && Overlap(before, ExpectedUuids(summary))) return before;
  return present;
}

std::optional<std::vector<RefusedHost>> WithRefusal(std::vector<RefusedHost> refused,
                                                    const HostIdentity& host, WallTime now) {
  auto slot = std::ranges::find_if(refused, [&](const RefusedHost& other) {
    return other.host.name == host.name && other.host.address == host.address &&
           other.host.gpus == host.gpus;
  });
  if (slot != refused.end()) {
    if (slot->host == host && IsWithin(*slot, kRewriteAfter, now)) return std::nullopt;
  } else if (refused.size() < kMaxRefusedHosts) {
    slot = refused.emplace(refused.end());
  } else {
    slot = std::ranges::min_element(refused, {}, &RefusedHost::refused_at);
    if (IsWithin(*slot, kShownFor, now)) return std::nullopt;
  }
  *slot = {host, now};
  return refused;
}

std::vector<RefusedHost> RecentRefusals(std::vector<RefusedHost> refused, WallTime now) {
  std::erase_if(refused,
                [&](const RefusedHost& entry) { return !IsWithin(entry, kShownFor, now); });
  return refused;
}

}  // namespace gpuward::server
