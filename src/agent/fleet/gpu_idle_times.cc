#include "agent/fleet/gpu_idle_times.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "agent/jobs/idle_tracker.h"
#include "base/time/clock.h"

namespace gpuward::agent {
namespace {

DeviceRef DeviceOf(const Gpu& gpu, const Claim& claim) {
  const auto& partitions = gpu.sample.partitions;
  const auto partition = std::ranges::find(partitions, claim.partition_uuid, &Partition::uuid);
  return {&gpu, partition == partitions.end() ? nullptr : &*partition};
}

/// `before` is the idle time of the previous round, which was `elapsed` ago.
std::optional<IdleTime> Advance(std::optional<IdleTime> before, std::chrono::nanoseconds elapsed,
                                DeviceRef device) {
  if (!IsKnownIdle(device))
    return UtilizationIn(device.CurrentReadings()) ? std::optional(IdleTime()) : std::nullopt;
  if (!before) return IdleTime{{}, true};
  return IdleTime{before->duration + elapsed, before->is_lower_bound};
}

}  // namespace

GpuIdleTimes::ClaimKey GpuIdleTimes::KeyOf(const Gpu& gpu, const Claim& claim) {
  return {gpu.identity.uuid, claim.partition_uuid, claim.owner.kind, claim.owner.id};
}

void GpuIdleTimes::Observe(const Node& node) {
  auto earlier = std::exchange(claims_, {});
  for (const Gpu& gpu : node.gpus) {
    for (const Claim& claim : gpu.claims) {
      const ClaimKey key = KeyOf(gpu, claim);
      const ClaimState& before = earlier[key];
      const auto elapsed = gpu.sample.read_at - before.read_at;
      // Nothing is known about the time in which the agent was paused.
      const auto idle = elapsed > node.max_age ? std::nullopt : before.idle;
      claims_[key] = {gpu.sample.read_at, Advance(idle, elapsed, DeviceOf(gpu, claim))};
    }
  }
}

std::optional<IdleTime> GpuIdleTimes::IdleTimeOfGpu(const Gpu& gpu) const {
  std::vector<std::optional<IdleTime>> times;
  times.reserve(gpu.sample.processes.size() + gpu.claims.size());
  for (const Process& process : gpu.sample.processes) times.push_back(IdleTimeOf({&gpu, &process}));
  for (const Claim& claim : gpu.claims) {
    const auto found = claims_.find(KeyOf(gpu, claim));
    times.push_back(found == claims_.end() ? std::nullopt : found->second.idle);
  }
  if (std::ranges::count(times, std::optional(IdleTime())) > 0) return IdleTime();
  if (times.empty()) return std::nullopt;
  // An unknown time is less than any other, so it makes the GPU's time unknown.
  return std::ranges::min(times, {}, [](const std::optional<IdleTime>& time) {
    return time.transform([](IdleTime known) { return known.duration; });
  });
}

void GpuIdleTimes::AddTo(NodeSummary& summary, const Node& node) const {
  for (std::size_t i = 0; i < node.gpus.size(); ++i) {
    if (const std::optional<IdleTime> idle = IdleTimeOfGpu(node.gpus[i])) {
      summary.gpus[i].idle_seconds = Seconds(idle->duration);
      summary.gpus[i].idle_is_lower_bound = idle->is_lower_bound;
    }
  }
}

}  // namespace gpuward::agent
