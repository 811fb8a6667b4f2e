// Implements the NVML functions that list processes. If a device is busy and its processes are
// hidden, they return "no permission", because an empty list would look like a free GPU.

#include "compat/nvml/front.h"

namespace gpuward::nvml {

using namespace compat;

namespace {

/// Calls `body` with the device and the `SnapshotForCall`, if the caller may list its processes.
template <typename Body>
Return WithProcesses(Device device, Body body) {
  return WithDevice(device, [&](const gpuward_device& d, const SnapshotForCall& call) {
    const gpuward_status status = ProcessListStatus(d);
    return status == GPUWARD_OK ? body(d, call) : ReturnFor(status);
  });
}

template <typename Info>
Info InfoOf(const gpuward_process& process, const DeviceListing& listing) {
  const gpuward_device& device = *process.device;
  Info info{};
  info.pid = process.pid;
  info.used_memory = kNotAvailable;
  if (process.memory_used_bytes >= 0)
    WriteReading({GPUWARD_OK, process.memory_used_bytes, 0}, &info.used_memory);
  if constexpr (std::is_same_v<Info, ProcessDetail>) {
    // A process's protected memory is known only if its whole GPU uses none.
    const double used = library::ReadProperty(device, Property::kProtectedMemoryUsed).value;
    info.protected_memory = used == 0 ? 0 : kNotAvailable;
  }
  if constexpr (!std::is_same_v<Info, ProcessInfoV1>) {
    const bool on_instance = IsNvidia(device) && !listing.IsFlat();
    info.gpu_instance = on_instance ? device.gpu_instance : kNoInstance;
    info.compute_instance = on_instance ? device.compute_instance : kNoInstance;
  }
  return info;
}

template <typename Info>
Return GetProcesses(Device device, unsigned context, unsigned* count, Info* infos) {
  if (!IsValidList(count, infos)) return Return::kInvalidArgument;
  return WithProcesses(device, [&](const gpuward_device& d, const SnapshotForCall& call) {
    OutputList list(count, infos);
    for (const gpuward_process* process : ProcessesOn(&d)) {
      if (process->device->reachable != 0 && (process->contexts & context) != 0)
        list.Add(InfoOf<Info>(*process, call.listing));
    }
    return list.Status();
  });
}

unsigned PercentOf(std::optional<double> ratio) {
  unsigned percent = 0;
  if (ratio >= 0) WriteReading({GPUWARD_OK, *ratio, 0}, &percent, kPercent);
  return percent;
}

template <typename Sample>
Sample SampleOf(const gpuward_process& process) {
  const fb::Process& stored = library::StoredProcess(process);
  Sample sample{};
  sample.pid = process.pid;
  sample.timestamp = ReadTimeOf(*process.device);
  sample.sm = PercentOf(process.utilization_ratio);
  sample.memory = PercentOf(stored.memory_busy_ratio());
  sample.encoder = PercentOf(stored.encoder_ratio());
  sample.decoder = PercentOf(stored.decoder_ratio());
  return sample;
}

/// The agent has one sample of each process, which is new if it was read after `last_seen`. As in
/// the real NVML, an idle process has no sample.
template <typename Sample>
Return ListSamples(const gpuward_device& device, Uint64 last_seen, unsigned* count, Sample* out) {
  OutputList list(count, out);
  bool has_processes = false;
  bool is_measured = false;
  for (const gpuward_process* process : ProcessesOn(&device)) {
    if (process->device->reachable == 0) continue;
    has_processes = true;
    is_measured = is_measured || process->utilization_ratio >= 0;
    const auto sample = SampleOf<Sample>(*process);
    const bool is_busy = (sample.sm | sample.memory | sample.encoder | sample.decoder) != 0;
    if (is_busy && sample.timestamp > last_seen) list.Add(sample);
  }
  if (*count > 0) return list.Status();
  // "Not found" would tell the caller that the processes are idle.
  return has_processes && !is_measured ? Return::kNotSupported : Return::kNotFound;
}

template <typename Sample>
Return GetSamples(Device device, Uint64 last_seen, unsigned* count, Sample* samples) {
  if (!count) return Return::kInvalidArgument;
  return WithProcesses(device, [&](const gpuward_device& d, const SnapshotForCall&) {
    return ListSamples(d, last_seen, count, samples);
  });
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
