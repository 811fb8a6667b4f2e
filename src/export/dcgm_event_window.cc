#include "export/dcgm_event_window.h"

#include <algorithm>

#include "model/catalogue/dcgm.h"

namespace gpuward::exporter {

void DcgmEventWindow::Observe(const Node& node) {
  if (!node.ready) return;
  std::erase_if(by_uuid_, [&](const auto& entry) { return !FindGpu(node.gpus, entry.first); });
  for (const Gpu& gpu : node.gpus) {
    GpuEvents& events = by_uuid_.try_emplace(gpu.identity.uuid, gpu.xids).first->second;
    while (!events.entries.empty() && node.taken_at - events.entries.front().at >= kLength)
      events.entries.pop_front();
    for (const XidCount& xid : gpu.xids) {
      const auto before = std::ranges::find(events.xids, xid.code, &XidCount::code);
      const std::uint64_t known = before == events.xids.end() ? 0 : before->count;
      if (xid.count > known)
        events.entries.push_back({node.taken_at, Kind::kXid, xid.code, xid.count - known});
    }
    events.xids = gpu.xids;
    if (node.taken_at >= events.next_sample_at) SampleThrottleReasons(node, gpu, events);
  }
}

void DcgmEventWindow::SampleThrottleReasons(const Node& node, const Gpu& gpu, GpuEvents& events) {
  static const DcgmField& reasons = *FindDcgmField("DCGM_FI_DEV_CLOCK_THROTTLE_REASONS");
  const std::optional<double> mask = reasons.NumberOf({{&gpu}, node});
  if (!mask) return;
  events.next_sample_at = node.taken_at + kSamplePeriod;
  int bit = 0;
  for (auto bits = static_cast<unsigned>(*mask); bits != 0; bits >>= 1, ++bit) {
    if ((bits & 1) != 0) events.entries.push_back({node.taken_at, Kind::kThrottleReason, bit, 1});
  }
}

std::map<int, std::uint64_t> DcgmEventWindow::CountsOf(const Gpu& gpu, Kind kind) const {
  std::map<int, std::uint64_t> counts;
  const auto found = by_uuid_.find(gpu.identity.uuid);
  if (found == by_uuid_.end()) return counts;
  for (const Entry& entry : found->second.entries) {
    if (entry.kind == kind) counts[entry.code] += entry.count;
  }
  return counts;
}

}  // namespace gpuward::exporter
