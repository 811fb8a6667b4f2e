#include "agent/jobs/measured_blocks.h"

#include <algorithm>

#include "base/time/clock.h"
#include "usage/diagnosis/episodes.h"

namespace gpuward::agent {

std::list<MeasuredBlocks::Block>::iterator MeasuredBlocks::Find(std::uint32_t uid,
                                                                const std::string& key) {
  return std::ranges::find_if(blocks_, [&](const Block& block) {
    return block.request.uid == uid && block.request.key == key;
  });
}

Result<> MeasuredBlocks::StartOrRenew(Request request, const Node& node) {
  if (const auto known = Find(request.uid, request.key); known != blocks_.end()) {
    known->renewed_at = node.taken_at;
    blocks_.splice(blocks_.end(), blocks_, known);
    return {};
  }
  const auto is_own = [&](const Block& block) { return block.request.uid == request.uid; };
  if (std::cmp_greater_equal(std::ranges::count_if(blocks_, is_own), kMaxBlocksOfUser))
    blocks_.erase(std::ranges::find_if(blocks_, is_own));
  if (blocks_.size() >= kMaxBlocks)
    return Fail(ErrorCode::kTooManyJobs,
                fmt::format("{} blocks are being measured already", kMaxBlocks));
  blocks_.push_back({std::move(request),
                     node.taken_at,
                     node.taken_at,
                     AnalysisWithHostReadings(context_),
                     {node.time, node.time}});
  return {};
}

UsageSummary MeasuredBlocks::End(std::uint32_t uid, const std::string& key) {
  const auto block = Find(uid, key);
  if (block == blocks_.end()) return {};
  UsageSummary summary = std::move(block->summary);
  block->analysis.Get().Evaluate(summary);
  EndEpisodes(summary.diagnoses.found);
  blocks_.erase(block);
  return summary;
}

void MeasuredBlocks::Add(const Node& node, std::span<const DeviceInterval> intervals) {
  blocks_.remove_if([&](const Block& block) { return node.taken_at - block.renewed_at > kLease; });
  for (Block& block : blocks_) {
    const Request& request = block.request;
    const auto share_of = [&](const Process& process) {
      if (request.whole_devices) return 1;
      const bool is_related =
          process.pid == request.pid || std::ranges::binary_search(block.family, process.pid);
      return is_related && (request.uid == 0 || process.uid == request.uid) ? 1 : 0;
    };
    const Attribution attribution{.share_of = share_of,
                                  .always_by_process = !request.whole_devices};
    const WallTime start = WallTimeOf(node, block.started_at);
    for (const DeviceInterval& device : intervals) {
      if (device.interval.end <= start || std::ranges::count(request.devices, device.Uuid()) == 0)
        continue;
      const DeviceInterval part = device.Part(start, device.interval.end);
      UsageAccount& account = OpenAccount(block.summary, part);
      const Interval charged = Charge(account, part, attribution, 1);
      account.timeline.Add(Seconds(charged.start - start), charged);
      block.analysis.Get().Add(
          part, charged, attribution,
          request.whole_devices ? DeviceTie::kWholeDevice : DeviceTie::kByProcess);
    }
    block.summary.end = node.time;
    block.summary.seconds = Seconds(node.taken_at - block.started_at);
  }
}

void MeasuredBlocks::Evaluate() {
  for (Block& block : blocks_) {
    // Nothing is read about other users' processes, which may be among those on a whole device.
    const Request& request = block.request;
    if (request.pid && context_.UserOf(*request.pid) == request.uid) {
      block.family = context_.Parents().FamilyOf(std::array{*request.pid});
      block.analysis.ReadLoad(block.summary, {*request.pid}, false);
    }
    if (!request.whole_devices) block.analysis.ReadRanks();
    block.analysis.Get().Evaluate(block.summary);
  }
}

}  // namespace gpuward::agent
