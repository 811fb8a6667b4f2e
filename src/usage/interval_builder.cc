#include "usage/interval_builder.h"

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <utility>

#include "usage/periods.h"

namespace gpuward {
namespace {

using enum Metric;

/// In an interval longer than this, the final reading does not represent the whole interval.
constexpr double kLongIntervalSeconds = 2;

/// Returns the number that a MIG profile starts with: 3 for "3g.40gb", and 1 for "1c.3g.40gb". The
/// partitions of an AMD GPU all have the same size, and each counts as 1.
double SlicesOf(const Partition& partition) {
  return std::max(std::strtod(partition.profile.c_str(), nullptr), 1.0);
}

double SlicesInUse(const Gpu& gpu) {
  double all = 0;
  for (const Partition& partition : gpu.sample.partitions) all += SlicesOf(partition);
  return all;
}

void AddThrottling(const Readings& readings, Interval& interval) {
  const auto add = [&](UsageTotal total, std::initializer_list<Metric> flags) {
    if (std::ranges::none_of(flags, [&](Metric flag) { return readings[flag].has_value(); }))
      return;
    const bool set = std::ranges::any_of(flags, [&](Metric flag) { return readings.IsSet(flag); });
    interval.totals.Add(total, set ? interval.Seconds() : 0);
  };
  add(UsageTotal::kPowerThrottled, {kThrottlePowerCap, kThrottlePowerBrake, kThrottleCurrentLimit});
  add(UsageTotal::kThermalThrottled, {kThrottleThermal, kThrottleHardwareThermal});
  add(UsageTotal::kThrottled,
      {kThrottlePowerCap, kThrottlePowerBrake, kThrottleCurrentLimit, kThrottleThermal,
       kThrottleHardwareThermal, kThrottleHardwareSlowdown});
  // An idle GPU lowers its clock by choice, whatever else the driver gives as a reason.
  const double lost =
      1 - readings[kCoreClock].value_or(NAN) / readings[kMaxCoreClock].value_or(NAN);
  if (interval.totals[UsageTotal::kThrottled] > 0 && interval.totals[UsageTotal::kIdle] == 0 &&
      lost > 0)
    interval.totals.Add(UsageTotal::kClockLost, lost * interval.Seconds());
}

/// Returns nothing if the GPU has no energy counter, or if the counter has restarted.
std::optional<double> EnergyCountedSince(const LastRound& before, const Readings& readings) {
  const Reading& now = readings[kEnergy];
  if (!before.energy_joules || !now || *now < *before.energy_joules) return std::nullopt;
  return *now - *before.energy_joules;
}

std::optional<double> MeanMemory(const DeviceInterval& device) {
  double mean = 0;
  for (const DeviceInterval::Period& period : device.periods) {
    if (!period.memory_used_bytes) return std::nullopt;
    mean += *period.memory_used_bytes * device.WeightOf(period);
  }
  return mean;
}

void FillMemory(DeviceInterval& device) {
  Interval& interval = device.interval;
  const auto mean = interval.Seconds() > kLongIntervalSeconds ? MeanMemory(device) : std::nullopt;
  if (mean) interval.Set(kMemoryUsed, std::round(*mean));
  // The first period's memory comes from the previous round, and is in the previous interval's
  // peak.
  for (const DeviceInterval::Period& period : device.periods | std::views::drop(mean ? 0 : 1)) {
    if (period.memory_used_bytes)
      interval.RaiseMemoryPeak(*period.memory_used_bytes, period.seen_at);
  }
}

void FillReadings(DeviceInterval& device) {
  const Sample& sample = device.gpu->sample;
  const Readings& readings = device.CurrentReadings();
  Interval& interval = device.interval;
  for (const Metric metric : kStatisticMetrics) interval.Set(metric, readings[metric]);
  const bool has_mean = device.partition == nullptr && sample.mean_utilization;
  interval.Set(kUtilization, has_mean ? *sample.mean_utilization : UtilizationIn(readings));
  if (const Reading utilization = interval[kUtilization]) {
    interval.totals.Add(UsageTotal::kIdle,
                        *utilization < kIdleUtilizationThreshold ? interval.Seconds() : 0);
  }
  const std::optional<double> energy = interval.totals[UsageTotal::kEnergy];
  if (energy && interval[kPower] && interval.Seconds() > kLongIntervalSeconds)
    interval.Set(kPower, *energy / interval.Seconds());
  AddThrottling(sample.readings, interval);
  FillMemory(device);
}

/// The GPU must be one for which `IsUp` is false.
GapCause CauseOfGap(const Gpu& gpu) {
  if (HasReason(gpu, "agent_stale") || HasReason(gpu, "agent_resuming")) return GapCause::kPaused;
  return IsDetached(gpu) ? GapCause::kDetached : GapCause::kNoReadings;
}

LastRound LastRoundOf(const Gpu& gpu) {
  const auto known = [](const Reading& r) { return r ? std::optional(*r) : std::nullopt; };
  const Sample& sample = gpu.sample;
  LastRound round{gpu.identity.uuid, sample.read_at, known(sample.readings[kEnergy]),
                  sample.processes};
  round.memory_used_bytes[""] = known(sample.readings[kMemoryUsed]);
  for (const Partition& partition : sample.partitions)
    round.memory_used_bytes[partition.uuid] = known(partition.readings[kMemoryUsed]);
  return round;
}

}  // namespace

double FractionOfGpu(DeviceRef device) {
  if (!device.partition) return 1;
  return SlicesOf(*device.partition) /
         std::max<double>(SlicesInUse(*device.gpu), device.partition->gpu_slices);
}

double DeviceInterval::WeightOf(const Period& period) const {
  return std::chrono::duration<double>(period.end - period.start).count() / interval.Seconds();
}

DeviceInterval DeviceInterval::Part(WallTime from, WallTime to) const {
  DeviceInterval part = *this;
  part.interval = interval.Part(from, to);
  std::erase_if(part.periods, [&](const Period& p) { return p.end <= from || p.start >= to; });
  part.periods.front().start = part.interval.start;
  part.periods.back().end = part.interval.end;
  for (Period& period : part.periods)
    period.seen_at = std::clamp(period.seen_at, part.interval.start, part.interval.end);
  if (const auto bytes = part.periods.back().memory_used_bytes; bytes && !gap) {
    part.interval.Set(kMemoryUsed, *bytes);
    FillMemory(part);
  }
  return part;
}

IntervalBuilder::IntervalBuilder(std::vector<LastRound> resumed) {
  for (LastRound& round : resumed) {
    const std::string uuid = round.gpu_uuid;
    states_[uuid] = {std::move(round), GapCause::kNoAgent};
  }
}

std::vector<DeviceInterval> IntervalBuilder::BuildIntervals(const Node& node) {
  DetectGaps(node);
  std::vector<DeviceInterval> intervals;
  for (const Gpu& gpu : node.gpus) {
    if (gpu.sample.suspended) states_.erase(gpu.identity.uuid);
    if (!IsUp(gpu) && node.ready)
      states_.try_emplace(gpu.identity.uuid,
                          GpuState{{gpu.identity.uuid, node.taken_at}, CauseOfGap(gpu)});
    if (gpu.sample.suspended || !IsUp(gpu)) continue;
    if (const auto known = states_.find(gpu.identity.uuid); known != states_.end()) {
      if (known->second.last.read_at >= gpu.sample.read_at) continue;
      AppendIntervals(node, gpu, known->second, intervals);
    }
    states_[gpu.identity.uuid] = {LastRoundOf(gpu)};
  }
  return intervals;
}

void IntervalBuilder::DetectGaps(const Node& node) {
  const bool other_agent = taken_at_ && agent_pid_ != node.agent.pid;
  const bool paused = taken_at_ && FollowsPause(node, *taken_at_);
  taken_at_ = node.taken_at;
  agent_pid_ = node.agent.pid;
  const auto is_old = [&](const GpuState& state) {
    return node.taken_at - state.last.read_at > kMaxMeteredGap;
  };
  std::erase_if(states_, [&](const auto& entry) {
    return is_old(entry.second) && !FindGpu(node.gpus, entry.first);
  });
  for (auto& [uuid, state] : states_) {
    const Gpu* gpu = FindGpu(node.gpus, uuid);
    if (is_old(state)) state.last.energy_joules.reset();
    if (state.gap) continue;
    if (other_agent) {
      state.gap = GapCause::kNoAgent;
    } else if (paused && node.taken_at - state.last.read_at > node.max_age) {
      state.gap = GapCause::kPaused;
    } else if (gpu == nullptr || !IsUp(*gpu)) {
      state.gap = gpu ? CauseOfGap(*gpu) : GapCause::kNoReadings;
    } else if (gpu->sample.read_at - state.last.read_at > node.max_age) {
      state.gap = GapCause::kNoReadings;
    }
  }
}

void IntervalBuilder::AppendIntervals(const Node& node, const Gpu& gpu, const GpuState& state,
                                      std::vector<DeviceInterval>& intervals) {
  const Sample& sample = gpu.sample;
  Interval span;
  span.start = WallTimeOf(node, state.last.read_at);
  span.end = WallTimeOf(node, sample.read_at);
  span.has_readings = !state.gap;
  span.DropValues();
  std::optional<double> energy = EnergyCountedSince(state.last, sample.readings);
  if (!energy && !state.gap && sample.readings[kPower])
    energy = *sample.readings[kPower] * span.Seconds();
  const auto add = [&](const Partition* partition, double share) {
    DeviceInterval& device = intervals.emplace_back(DeviceRef{&gpu, partition}, span, state.gap);
    if (energy) device.interval.totals.Add(UsageTotal::kEnergy, *energy * share);
    device.periods = PeriodsOf(device, state.last, node);
    if (!state.gap) FillReadings(device);
  };
  add(nullptr, 1);
  for (const Partition& partition : sample.partitions) {
    // A partition that was created during a gap is not charged for the gap.
    if (!state.gap || state.last.memory_used_bytes.contains(partition.uuid))
      add(&partition, SlicesOf(partition) / SlicesInUse(gpu));
  }
}

std::map<std::string, Gap> IntervalBuilder::OpenGaps(const Node& node) const {
  std::map<std::string, Gap> gaps;
  for (const auto& [uuid, state] : states_) {
    if (state.gap) gaps[uuid] = {WallTimeOf(node, state.last.read_at), node.time, *state.gap};
  }
  return gaps;
}

std::vector<LastRound> IntervalBuilder::SaveState() const {
  std::vector<LastRound> rounds;
  rounds.reserve(states_.size());
  for (const GpuState& state : states_ | std::views::values) rounds.push_back(state.last);
  return rounds;
}

bool IntervalBuilder::IsInStepWith(const IntervalBuilder& other) const {
  return std::ranges::equal(states_, other.states_, [](const auto& left, const auto& right) {
    return left.first == right.first && left.second.last.read_at == right.second.last.read_at;
  });
}

}  // namespace gpuward
