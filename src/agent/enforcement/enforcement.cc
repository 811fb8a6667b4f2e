#include "agent/enforcement/enforcement.h"

#include <algorithm>

namespace gpuward::agent {

Enforcement::Enforcement(net::EventLoop& loop, std::string kube_socket, EnforcementHooks hooks)
    : hooks_(std::move(hooks)),
      programs_(loop),
      schedulers_(loop, programs_, std::move(kube_socket)),
      terminator_(schedulers_, hooks_.record),
      idle_(loop, programs_, schedulers_, terminator_, hooks_.record) {}

void Enforcement::OnPublished(std::shared_ptr<const Node> node,
                              std::span<const wire::PodClaim> pod_claims) {
  terminator_.OnPublished(*node);
  for (const auto& [pod, message] : shares_.Advance(*node, pod_claims))
    terminator_.End(*node, pod, "shares", {"GPUShareEvicted", message});
  idle_.OnPublished(std::move(node), hooks_.running_jobs());
}

void Enforcement::EndHoldersOf(const Node& node, std::span<const std::string> gpu_uuids,
                               const std::string& who, const std::string& why) {
  for (const Holder& holder : FindHolders(node, hooks_.running_jobs())) {
    if (std::ranges::any_of(gpu_uuids, [&](const std::string& uuid) { return holder.Holds(uuid); }))
      terminator_.End(node, holder, who, {"GPURepairEvicted", why});
  }
}

}  // namespace gpuward::agent
