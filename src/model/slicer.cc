#include "model/slicer.h"

#include <algorithm>
#include <cstdlib>

namespace gpuward {
namespace {

using enum Metric;

/// The number that a MIG profile starts with: 3 of "3g.40gb", 1 of "1c.3g.40gb". AMD's are equal.
double SlicesOf(const Partition& partition) {
  return std::max(std::strtod(partition.profile.c_str(), nullptr), 1.0);
}

double SlicesInUse(const Gpu& gpu) {
  double all = 0;
  for (const Partition& partition : gpu.sample.partitions) all += SlicesOf(partition);
  return all;
}

void AddThrottling(const Readings& readings, Slice& slice) {
  const auto add = [&](Total total, std::initializer_list<Metric> flags) {
    if (std::ranges::none_of(flags, [&](Metric flag) { return readings[flag].has_value(); }))
      return;
    const bool set = std::ranges::any_of(flags, [&](Metric flag) { return readings.IsSet(flag); });
    slice.totals.Add(total, set ? slice.Seconds() : 0);
  };
  add(Total::kPowerThrottled, {kThrottlePowerCap, kThrottlePowerBrake, kThrottleCurrentLimit});
  add(Total::kThermalThrottled, {kThrottleThermal, kThrottleHardwareThermal});
  add(Total::kThrottled, {kThrottlePowerCap, kThrottlePowerBrake, kThrottleCurrentLimit,
                          kThrottleThermal, kThrottleHardwareThermal, kThrottleHardwareSlowdown});
}

/// By the counter, unless the GPU has none or it has started again.
std::optional<double> EnergySince(const Reading& before, const Readings& readings, double seconds) {
  const Reading& now = readings[kEnergy];
  if (before && now && *now >= *before) return *now - *before;
  return readings[kPower] ? std::optional(*readings[kPower] * seconds) : std::nullopt;
}

void Fill(DeviceSlice& device, const Node& node) {
  const Sample& sample = device.gpu.sample;
  const Readings& readings = device.LastReadings();
  Slice& slice = device.slice;
  for (const Metric metric : kSummarised) slice.Set(metric, readings[metric]);
  const bool glanced = device.partition == nullptr && sample.mean_utilization;
  slice.Set(kUtilization, glanced ? *sample.mean_utilization : UtilizationIn(readings));
  if (const Reading utilization = slice[kUtilization]) {
    slice.totals.Add(Total::kIdle, *utilization < kIdleBelow ? slice.Seconds() : 0);
  }
  AddThrottling(sample.readings, slice);
  for (const Glimpse& glimpse : sample.glimpses) {
    if (glimpse.memory_used_bytes &&
        glimpse.partition_uuid == (device.partition ? device.partition->uuid : "")) {
      slice.NoteMemory(*glimpse.memory_used_bytes, WallTimeOf(node, glimpse.at));
    }
  }
}

void AddMoments(DeviceSlice& device, const std::vector<Process>& before, const Node& node) {
  const auto add = [&](WallTime at, const std::vector<Process>& processes) {
    std::ranges::copy_if(processes, std::back_inserter(device.moments.emplace_back(at).processes),
                         [&](const Process& process) {
                           return !device.partition ||
                                  process.partition_uuid == device.partition->uuid;
                         });
  };
  add(device.slice.start, before);
  for (const Glimpse& glimpse : device.gpu.sample.glimpses) {
    add(WallTimeOf(node, glimpse.at), glimpse.processes);
  }
  add(device.slice.end, device.gpu.sample.processes);
}

}  // namespace

Reading UtilizationIn(const Readings& readings) {
  const bool stands_in =
      IsAbsent(readings[kUtilization], Missing::kNotSupported) && readings[kEngineActive];
  return readings[stands_in ? kEngineActive : kUtilization];
}

double SizeOf(const Gpu& gpu, const Partition& partition) {
  return SlicesOf(partition) / std::max<double>(SlicesInUse(gpu), partition.gpu_slices);
}

std::vector<DeviceSlice> Slicer::Take(const Node& node) {
  std::vector<DeviceSlice> slices;
  std::erase_if(earlier_, [&](const auto& entry) {
    const Gpu* gpu = FindGpu(node.gpus, entry.first);
    return !gpu || gpu->sample.suspended || !IsUp(*gpu);
  });
  for (const Gpu& gpu : node.gpus) {
    const Sample& sample = gpu.sample;
    const auto known = earlier_.find(gpu.identity.uuid);
    const bool first = known == earlier_.end();
    if (first ? sample.suspended || !IsUp(gpu) : known->second.read_at >= sample.read_at) continue;

    if (!first && sample.read_at - known->second.read_at <= node.max_age) {
      const Earlier& earlier = known->second;
      Slice span;
      span.start = WallTimeOf(node, earlier.read_at);
      span.end = WallTimeOf(node, sample.read_at);
      const auto energy = EnergySince(earlier.energy, sample.readings, span.Seconds());
      const auto add = [&](const Partition* partition, double share) {
        DeviceSlice& device = slices.emplace_back(gpu, partition, span);
        if (energy) device.slice.totals.Add(Total::kEnergy, *energy * share);
        Fill(device, node);
        AddMoments(device, earlier.processes, node);
      };
      add(nullptr, 1);
      for (const Partition& partition : sample.partitions)
        add(&partition, SlicesOf(partition) / SlicesInUse(gpu));
    }
    earlier_.insert_or_assign(gpu.identity.uuid,
                              Earlier{sample.read_at, sample.readings[kEnergy], sample.processes});
  }
  return slices;
}

}  // namespace gpuward
