#include "usage/faults.h"

#include <algorithm>
#include <ranges>

namespace gpuward {
namespace {

bool IsOnDeviceOf(const UsageSummary& summary, const Event& event) {
  // A fault of the node's own hardware, such as a switch or a port, can break work on any GPU.
  if (event.uuid.empty()) return event.cause == FaultCause::kHardware && !summary.accounts.empty();
  return std::ranges::any_of(summary.accounts, [&](const UsageAccount& account) {
    return account.gpu_uuid == event.uuid &&
           (account.partition_uuid.empty() || event.partition_uuid.empty() ||
            account.partition_uuid == event.partition_uuid);
  });
}

}  // namespace

bool IsFault(const Event& event) {
  return event.kind != EventKind::kCleared && !event.IsAboutJob() &&
         event.reason.code != kDetachedCode;
}

void AddFault(UsageSummary& summary, const Event& event) {
  if (!IsFault(event) || !IsOnDeviceOf(summary, event)) return;
  ++summary.fault_count;
  std::vector<Event>& faults = summary.faults;
  faults.push_back(event);
  if (faults.size() <= UsageSummary::kMaxFaults) return;
  const auto last_least_severe = std::ranges::min_element(
      faults | std::views::reverse, {}, [](const Event& fault) { return fault.reason.severity; });
  faults.erase(std::prev(last_least_severe.base()));
}

void ChargeFault(UsageSummary& summary, Event event, const Attribution& attribution) {
  // These findings are about an earlier job or one container, and not about the GPU's other users.
  if (event.reason.code == kLeftoverCode || event.reason.code.starts_with(kOverShareCodePrefix))
    return;
  if (event.process_withheld || (event.process && attribution.share_of(*event.process) == 0)) {
    if (event.cause == FaultCause::kApplication) return;
    event.process.reset();
    event.detail.clear();
  }
  AddFault(summary, event);
}

}  // namespace gpuward
