#include "agent/enforcement/holder_audit.h"

#include <algorithm>

#include "base/log.h"
#include "base/text/strings.h"

namespace gpuward::agent {

void AuditHolder(const RecordInAuditLog& record, const Holder& holder,
                 const HolderAuditEntry& entry, std::function<void(bool)> done) {
  Log(entry.outcome == Outcome::kFailed ? LogLevel::kWarning : LogLevel::kInfo,
      fmt::format("{} of {} by {}: {}, {}", EnumName(entry.action), holder.name, entry.who,
                  EnumName(entry.outcome), entry.message));
  std::vector<ChangeRecord> changes;
  std::vector<std::string> gpus;
  for (const HeldDevice& device : holder.devices) {
    if (std::ranges::count(changes, device.gpu_uuid, &ChangeRecord::uuid) > 0) continue;
    gpus.push_back(device.gpu_index ? std::to_string(*device.gpu_index) : device.gpu_uuid);
    changes.push_back({.index = device.gpu_index,
                       .uuid = device.gpu_uuid,
                       .action = entry.action,
                       .outcome = entry.outcome,
                       .message = entry.message});
  }
  record({.who = entry.who,
          .gpus = Join(gpus, ","),
          .instructions = {{entry.action, holder.name}},
          .dry_run = entry.outcome == Outcome::kPlanned},
         std::move(changes), std::move(done));
}

}  // namespace gpuward::agent
