#include "model/holder_text.h"

#include <vector>

#include <fmt/core.h>

#include "base/text/strings.h"
#include "model/fleet.h"

namespace gpuward {

std::string ShowOwner(const Owner& owner) {
  constexpr std::size_t kShortId = 12;
  if (!owner.pod_name.empty()) return fmt::format("pod {}/{}", owner.pod_namespace, owner.pod_name);
  const bool is_short = owner.IsJob() || owner.kind == OwnerKind::kDiag;
  return fmt::format("{} {}", EnumName(owner.kind),
                     is_short ? owner.id : owner.id.substr(0, kShortId));
}

std::string ShowHolder(const GpuHolder& holder) {
  if (!holder.kind) return "processes";
  // Without its namespace, a pod is known only by its UID.
  return ShowOwner({*holder.kind, holder.id, holder.pod_namespace,
                    holder.pod_namespace.empty() ? "" : holder.id});
}

std::string ShowHolderWithUser(const GpuHolder& holder) {
  std::vector<std::string> details{holder.user, holder.account};
  std::erase(details, "");
  return ShowHolder(holder) + (details.empty() ? "" : " (" + Join(details, ", ") + ")");
}

}  // namespace gpuward
