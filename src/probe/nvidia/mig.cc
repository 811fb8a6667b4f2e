#include "probe/nvidia/mig.h"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "probe/nvidia/sensors.h"

namespace gpuward::probe::nvidia {
namespace {

constexpr unsigned kMaxInstances = 64;

std::string ProfileOf(const NvmlLibrary& nvml, Device handle,
                      const NvmlResult<DeviceAttributes>& size) {
  const std::string name = nvml.DeviceGetName.Text(handle).value_or("");
  if (const std::size_t at = name.rfind("MIG "); at != std::string::npos)
    return name.substr(at + 4);

  // The first MIG drivers give an instance its GPU's name.
  if (!size) return {};
  const bool divided = size->compute_instance_slices != size->gpu_instance_slices;
  return fmt::format("{}{}g.{}gb",
                     divided ? fmt::format("{}c.", size->compute_instance_slices) : "",
                     size->gpu_instance_slices, (size->memory_mebibytes + 1023) / 1024);
}

std::vector<Attribute> EnginesOf(const NvmlResult<DeviceAttributes>& size) {
  if (!size) return {};
  std::vector<Attribute> engines{{kMultiprocessorsKey, std::to_string(size->multiprocessors)}};
  for (std::size_t i = 0; i < kSharedEngineKeys.size(); ++i)
    engines.push_back({kSharedEngineKeys[i], std::to_string(size->shared_engines[i])});
  return engines;
}

/// Only root may ask for a GPU instance, so without root this adds nothing.
void AddPlacement(const NvmlLibrary& nvml, Device gpu, unsigned gpu_instance,
                  std::vector<Attribute>& attributes) {
  const auto handle = nvml.DeviceGetGpuInstanceById.Get(gpu, gpu_instance);
  if (!handle) return;
  const auto info = nvml.GpuInstanceGetInfo.Get(*handle);
  if (!info) return;
  attributes.push_back({kProfileIdKey, std::to_string(info->profile)});
  attributes.push_back({kPlacementStartKey, std::to_string(info->placement[0])});
  attributes.push_back({kPlacementSizeKey, std::to_string(info->placement[1])});
}

}  // namespace

void MigInstances::Read(RoundPlan round, bool has_gpm, std::chrono::nanoseconds now,
                        Sample& sample) {
  round.Read(sample.readings, Metric::kPartitioningEnabled, [&] {
    unsigned current = 0;
    const auto pending = nvml_.DeviceGetMigMode.Get(device_, &current);
    sample.readings[Metric::kPendingPartitioningEnabled] = Scaled(pending);
    return Scaled(pending ? current : pending);
  });
  const auto instances = Enumerate(sample.readings.IsSet(Metric::kPartitioningEnabled));
  sample.partitions.clear();
  if (instances.empty()) return;

  round.skipped.reset();  // An instance can have a metric that its GPU lacks.
  sample.processes.clear();
  Reading& running = sample.readings[Metric::kRunningProcesses];
  running = 0;
  for (Instance* instance : instances) {
    const Device handle = instance->handle;
    Partition& partition = sample.partitions.emplace_back(instance->partition);
    partition.readings = round.Blank();
    ReadMemory(nvml_, handle, round, partition.readings);
    if (round.Enabled(Collector::kMemory)) {
      Readings& kept = instance->partition.readings;
      if (round.Due(Metric::kBar1Total) || IsAbsent(kept[Metric::kBar1Total], Missing::kStale))
        ReadBar1(nvml_, handle, kept);
      for (const Metric slow : {Metric::kBar1Used, Metric::kBar1Total})
        partition.readings[slow] = kept[slow];
    }
    if (has_gpm) {
      const int id = partition.gpu_instance;
      CopyActivity(activity_.try_emplace(id, nvml_, device_, id).first->second.Read(now),
                   partition.readings);
    }
    for (Process& process : instance->processes.Read(nvml_, handle, round, partition.readings)) {
      process.partition_uuid = partition.uuid;
      sample.processes.push_back(std::move(process));
    }
    const Reading& own = partition.readings[Metric::kRunningProcesses];
    if (running) running = own ? *running + *own : own;
  }
}

void MigInstances::TakeFastSample(const RoundPlan& round, FastSamples& fast_samples) {
  for (auto& [uuid, instance] : instances_) {
    fast_samples.RecordMemory(uuid, MemoryUsed(nvml_, instance.handle, round), [&] {
      return instance.processes.ReadBetweenRounds(nvml_, instance.handle, round);
    });
  }
}

std::vector<MigInstances::Instance*> MigInstances::Enumerate(bool enabled) {
  const unsigned slots = enabled ? nvml_.DeviceGetMaxMigDeviceCount.Get(device_).value_or(0) : 0;
  std::map<std::string, Instance> gone = std::exchange(instances_, {});
  std::vector<Instance*> found;
  for (unsigned slot = 0; slot < std::min(slots, kMaxInstances); ++slot) {
    const auto handle = nvml_.DeviceGetMigDeviceHandleByIndex.Get(device_, slot);
    if (!handle) continue;  // A slot can be empty although later slots are in use.
    const auto uuid = nvml_.DeviceGetUUID.Text(*handle);
    if (!uuid) continue;
    if (gone.contains(*uuid)) {
      instances_.insert(gone.extract(*uuid));
    } else if (const auto partition = Describe(*handle, *uuid)) {
      instances_.emplace(*uuid, Instance{*partition});
    } else {
      continue;
    }
    Instance& instance = *found.emplace_back(&instances_.at(*uuid));
    instance.handle = *handle;
    // The smallest instance has one slice, so a GPU has as many slices as slots.
    instance.partition.gpu_slices = static_cast<int>(slots);
  }
  // The ID of a destroyed instance may already belong to a new one, whose counters start afresh.
  for (const auto& [uuid, instance] : gone) activity_.erase(instance.partition.gpu_instance);
  return found;
}

std::optional<Partition> MigInstances::Describe(Device handle, const std::string& uuid) const {
  const auto gpu_instance = nvml_.DeviceGetGpuInstanceId.Get(handle);
  const auto compute_instance = nvml_.DeviceGetComputeInstanceId.Get(handle);
  if (!gpu_instance || !compute_instance) return std::nullopt;
  const auto size = nvml_.DeviceGetAttributes_v2.Get(handle);
  std::vector<Attribute> attributes = EnginesOf(size);
  AddPlacement(nvml_, device_, *gpu_instance, attributes);
  return Partition{.uuid = uuid,
                   .profile = ProfileOf(nvml_, handle, size),
                   .gpu_instance = static_cast<int>(*gpu_instance),
                   .compute_instance = static_cast<int>(*compute_instance),
                   .readings = Readings(Missing::kStale),
                   .attributes = std::move(attributes)};
}

}  // namespace gpuward::probe::nvidia
