// Implements the NVML functions that list processes. If a device is busy and its processes are
// hidden, they return "no permission", because an empty list would look like a free GPU.

#include "compat/nvml/front.h"

namespace gpuward::nvml {

using namespace compat;

namespace {

/// Writes `describe(process)` to `items` for each process that `wanted` accepts. `*count` is the
/// capacity on entry, and the number of matching processes on return.
template <typename Item, typename Wanted, typename Describe>
Return FillProcessList(Device device, unsigned* count, Item* items, Wanted wanted,
                       Describe describe) {
  if (!count || (*count > 0 && !items)) return Return::kInvalidArgument;
  return WithDevice(device, [&](const gpuward_device& d, const SnapshotForCall& call) {
    if (const gpuward_status status = ProcessListStatus(d); status != GPUWARD_OK)
      return ReturnFor(status);
    OutputList list(count, items);
    for (const gpuward_process* process : ProcessesOn(&d)) {
      if (process->device->reachable != 0 && wanted(*process)) list.Add(describe(*process, call));
    }
    return list.Status();
  });
}

template <typename Info>
Return GetProcesses(Device device, unsigned context, unsigned* count, Info* infos) {
  const auto wanted = [&](const gpuward_process& p) { return (p.contexts & context) != 0; };
  return FillProcessList(
      device, count, infos, wanted, [](const gpuward_process& p, const SnapshotForCall& call) {
        Info info{};
        info.pid = p.pid;
        info.used_memory = kNotAvailable;
        if (p.memory_used_bytes >= 0)
          WriteReading({GPUWARD_OK, p.memory_used_bytes, 0}, &info.used_memory);
        if constexpr (std::is_same_v<Info, ProcessDetail>) {
          // A process's protected memory is known only if its whole GPU uses none.
          const double used =
              library::ReadProperty(*p.device, Property::kProtectedMemoryUsed).value;
          info.protected_memory = used == 0 ? 0 : kNotAvailable;
        }
        if constexpr (!std::is_same_v<Info, ProcessInfoV1>) {
          const bool on_instance = IsNvidia(*p.device) && !call.listing.IsFlat();
          info.gpu_instance = on_instance ? p.device->gpu_instance : kNoInstance;
          info.compute_instance = on_instance ? p.device->compute_instance : kNoInstance;
        }
        return info;
      });
}

unsigned PercentOf(std::optional<double> ratio) {
  unsigned percent = 0;
  if (ratio >= 0) WriteReading({GPUWARD_OK, *ratio, 0}, &percent, kPercent);
  return percent;
}

/// The agent has one sample of each process, which is new if it was read after `last_seen`.
template <typename Sample>
Return GetSamples(Device device, Uint64 last_seen, unsigned* count, Sample* samples) {
  if (count != nullptr && samples == nullptr) *count = 0;
  const auto is_new = [&](const gpuward_process& p) {
    return p.utilization_ratio >= 0 && ReadTimeOf(*p.device) > last_seen;
  };
  const Return status = FillProcessList(device, count, samples, is_new,
                                        [](const gpuward_process& p, const SnapshotForCall&) {
                                          const fb::Process& stored = library::StoredProcess(p);
                                          Sample sample{};
                                          sample.pid = p.pid;
                                          sample.timestamp = ReadTimeOf(*p.device);
                                          sample.sm = PercentOf(p.utilization_ratio);
                                          sample.memory = PercentOf(stored.memory_busy_ratio());
                                          sample.encoder = PercentOf(stored.encoder_ratio());
                                          sample.decoder = PercentOf(stored.decoder_ratio());
                                          return sample;
                                        });
  return status == Return::kSuccess && *count == 0 ? Return::kNotFound : status;
}

}  // namespace

#define GPUWARD_PROCESS_LIST(name, Info, context)                                              \
  Return nvmlDeviceGet##name(Device device, unsigned* count, std::add_pointer_t<Info> infos) { \
    return GetProcesses(device, context, count, infos);                                        \
  }
GPUWARD_PROCESS_LIST(ComputeRunningProcesses, ProcessInfoV1, GPUWARD_COMPUTE)
GPUWARD_PROCESS_LIST(ComputeRunningProcesses_v2, ProcessInfo, GPUWARD_COMPUTE)
GPUWARD_PROCESS_LIST(ComputeRunningProcesses_v3, ProcessInfo, GPUWARD_COMPUTE)
GPUWARD_PROCESS_LIST(GraphicsRunningProcesses, ProcessInfoV1, GPUWARD_GRAPHICS)
GPUWARD_PROCESS_LIST(GraphicsRunningProcesses_v2, ProcessInfo, GPUWARD_GRAPHICS)
GPUWARD_PROCESS_LIST(GraphicsRunningProcesses_v3, ProcessInfo, GPUWARD_GRAPHICS)
GPUWARD_PROCESS_LIST(MPSComputeRunningProcesses, ProcessInfoV1, GPUWARD_MPS)
GPUWARD_PROCESS_LIST(MPSComputeRunningProcesses_v2, ProcessInfo, GPUWARD_MPS)
GPUWARD_PROCESS_LIST(MPSComputeRunningProcesses_v3, ProcessInfo, GPUWARD_MPS)

Return nvmlDeviceGetProcessUtilization(Device device, ProcessSample* samples, unsigned* count,
                                       Uint64 last_seen) {
  return GetSamples(device, last_seen, count, samples);
}

Return nvmlDeviceGetProcessesUtilizationInfo(Device device, ProcessUsageList* list) {
  if (const Return status = CheckVersion(list); status != Return::kSuccess) return status;
  return GetSamples(device, list->last_seen, &list->count, list->samples);
}

Return nvmlDeviceGetRunningProcessDetailList(Device device, ProcessDetailList* list) {
  constexpr std::array<unsigned, 3> kContextsByMode{GPUWARD_COMPUTE, GPUWARD_GRAPHICS, GPUWARD_MPS};
  if (const Return status = CheckVersion(list); status != Return::kSuccess) return status;
  if (list->mode >= kContextsByMode.size()) return Return::kInvalidArgument;
  return GetProcesses(device, kContextsByMode[list->mode], &list->count, list->processes);
}

Return nvmlSystemGetProcessName(unsigned pid, char* text, unsigned size) {
  if (!text || size == 0) return Return::kInvalidArgument;
  return WithContext([&](const SnapshotForCall& call) {
    for (const ListingEntry& entry : call.listing.Entries()) {
      for (const gpuward_process* process : ProcessesOn(entry.device)) {
        if (process->pid != pid) continue;
        if (*process->name == '\0') return Return::kNotFound;
        // Unlike NVML's other strings, this name is truncated to fit the buffer.
        text[std::string_view(process->name).copy(text, size - 1)] = '\0';
        return Return::kSuccess;
      }
    }
    return Return::kNotFound;
  });
}

}  // namespace gpuward::nvml
