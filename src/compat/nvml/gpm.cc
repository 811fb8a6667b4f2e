// Implements GPU Performance Monitoring (GPM). The real NVML computes each metric for the time
// between two samples. Here a sample holds the agent's latest readings, and the later one counts.

#include <sys/mman.h>

#include "compat/gpm_metrics.h"
#include "compat/nvml/front.h"

namespace gpuward::nvml {

using namespace compat;

struct GpmSampleObject {
  bool is_taken;
  std::array<gpuward_reading, kGpmMetrics.size()> readings;
};

namespace {

/// Returns `GPUWARD_NOT_SUPPORTED` for a device without GPM.
gpuward_status GpmStatus(const gpuward_device& device) {
  const gpuward_status own = gpuward_read(&device, std::to_underlying(Metric::kSmActive)).status;
  return own == GPUWARD_NOT_SUPPORTED && device.partition_count > 0
             ? GpmStatus(*device.partitions[0])
             : own;
}

Return TakeSample(const gpuward_device& device, GpmSample sample) {
  if (!sample) return Return::kInvalidArgument;
  if (const gpuward_status status = GpmStatus(device); status != GPUWARD_OK)
    return ReturnFor(status);
  sample->is_taken = true;
  // `ValueOf` would give a MIG instance the activity of its whole GPU.
  for (std::size_t i = 0; i < kGpmMetrics.size(); ++i)
    sample->readings[i] = gpuward_read(&device, std::to_underlying(kGpmMetrics[i].metric));
  return Return::kSuccess;
}

void Answer(const GpmSampleObject& sample, GpmMetric& request) {
  request.status = Return::kNotSupported;
  const auto* row = std::ranges::find(kGpmMetrics, request.id, &GpmMetricRow::id);
  if (row == kGpmMetrics.end()) return;
  const gpuward_reading& reading = sample.readings[row - kGpmMetrics.begin()];
  request.status = ReturnFor(reading.status);
  request.value = reading.value * row->Scale();
  char* const name = const_cast<char*>(row->name);
  request.names = {name, name, const_cast<char*>(row->is_rate ? "MiB/sec" : "%")};
}

}  // namespace

Return nvmlGpmQueryDeviceSupport(Device device, GpmSupport* support) {
  if (!support) return Return::kInvalidArgument;
  if (support->version != kGpmVersion) return Return::kArgumentVersionMismatch;
  return WithDevice(device, [&](const gpuward_device& d) {
    const bool has_gpm = ReturnFor(GpmStatus(d)) != Return::kNotSupported;
    return WriteOutput(&support->supported, has_gpm ? 1 : 0);
  });
}

Return nvmlGpmSampleAlloc(GpmSample* sample) {
  if (!sample) return Return::kInvalidArgument;
  // Like the rest of the library, this avoids malloc, which takes a lock.
  void* zeros = mmap(nullptr, sizeof(GpmSampleObject), PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (zeros == MAP_FAILED) return Return::kInsufficientResources;
  return WriteOutput(sample, static_cast<GpmSample>(zeros));
}

Return nvmlGpmSampleFree(GpmSample sample) {
  if (!sample) return Return::kInvalidArgument;
  munmap(sample, sizeof *sample);
  return Return::kSuccess;
}

Return nvmlGpmSampleGet(Device device, GpmSample sample) {
  return WithDevice(device, [&](const gpuward_device& d) { return TakeSample(d, sample); });
}

Return nvmlGpmMigSampleGet(Device device, unsigned gpu_instance, GpmSample sample) {
  return WithDevice(device, [&](const gpuward_device& d) {
    for (const gpuward_device* instance : PartitionsOf(&d)) {
      if (instance->reachable != 0 && std::cmp_equal(instance->gpu_instance, gpu_instance))
        return TakeSample(*instance, sample);
    }
    return Return::kInvalidArgument;
  });
}

// The struct's array is shorter in older headers, so this touches only the requested entries.
Return nvmlGpmMetricsGet(GpmMetrics* request) {
  if (!request) return Return::kInvalidArgument;
  if (request->version != kGpmVersion) return Return::kArgumentVersionMismatch;
  const auto is_taken = [](GpmSample sample) { return sample != nullptr && sample->is_taken; };
  if (request->count > kMaxGpmMetrics || !is_taken(request->earlier) || !is_taken(request->later))
    return Return::kInvalidArgument;
  for (unsigned i = 0; i < request->count; ++i) Answer(*request->later, request->metrics[i]);
  return Return::kSuccess;
}

}  // namespace gpuward::nvml
