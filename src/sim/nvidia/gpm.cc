// The stand-in NVML's GPU performance monitoring (GPM). A GPU supports GPM if its scenario sets
// `sm_active_ratio`.

#include <optional>

#include "sim/nvidia/entry.h"

namespace gpuward::nvml {

using namespace sim;

namespace {

struct GpmMetricSource {
  GpmMetricId id;
  ValueKey key;
  double per = 0.01;
};

constexpr auto kSources = std::to_array<GpmMetricSource>({
    {GpmMetricId::kGraphics, "engine_active_ratio"},
    {GpmMetricId::kSm, "sm_active_ratio"},
    {GpmMetricId::kSmOccupancy, "sm_occupancy_ratio"},
    {GpmMetricId::kInteger, "integer_active_ratio"},
    {GpmMetricId::kAnyTensor, "tensor_active_ratio"},
    {GpmMetricId::kDfmaTensor, "fp64_active_ratio"},
    {GpmMetricId::kHmmaTensor, "tensor_active_ratio"},
    {GpmMetricId::kImmaTensor, "integer_active_ratio"},
    {GpmMetricId::kDram, "dram_active_ratio"},
    {GpmMetricId::kFp64, "fp64_active_ratio"},
    {GpmMetricId::kFp32, "fp32_active_ratio"},
    {GpmMetricId::kFp16, "fp16_active_ratio"},
    {GpmMetricId::kPcieTx, "pcie_tx_bytes_per_second", 0x1p20},
    {GpmMetricId::kPcieRx, "pcie_rx_bytes_per_second", 0x1p20},
    {GpmMetricId::kLinkTx, "link_tx_bytes_per_second", 0x1p20},
    {GpmMetricId::kLinkRx, "link_rx_bytes_per_second", 0x1p20},
});

bool HasGpm(const SimGpu& gpu) { return gpu["sm_active_ratio"].status != Return::kNotSupported; }

}  // namespace

struct GpmSampleObject {
  Return Take(const CallTarget& t, bool is_idle) {
    if (!HasGpm(t.gpu)) return Return::kNotSupported;
    gpu = &t.gpu;
    seconds = t.now;
    idle = is_idle;
    for (std::size_t i = 0; i < kSources.size(); ++i)
      integrals[i] = gpu->Accumulated(kSources[i].key, t.now);
    return Return::kSuccess;
  }

  const SimGpu* gpu = nullptr;
  double seconds = 0;
  bool idle = false;
  std::array<double, kSources.size()> integrals{};
};

Return nvmlGpmQueryDeviceSupport(Device device, GpmSupport* support) {
  return OnGpu(NvmlCall::kGpmQueryDeviceSupport, device, [&](const CallTarget& t) {
    support->supported = HasGpm(t.gpu) ? 1 : 0;
    return support->version == kGpmVersion ? Return::kSuccess : Return::kArgumentVersionMismatch;
  });
}

Return nvmlGpmSampleAlloc(GpmSample* sample) {
  return OnDriver(NvmlCall::kGpmSampleAlloc, [&](SimState&) {
    *sample = new GpmSampleObject;
    return Return::kSuccess;
  });
}

Return nvmlGpmSampleFree(GpmSample sample) {
  delete sample;
  return OnDriver(NvmlCall::kGpmSampleFree, [](SimState&) { return Return::kSuccess; });
}

Return nvmlGpmSampleGet(Device device, GpmSample sample) {
  return OnGpu(NvmlCall::kGpmSampleGet, device,
               [&](const CallTarget& t) { return sample->Take(t, false); });
}

// An instance that has a process shows its GPU's load. An instance without a process is idle.
Return nvmlGpmMigSampleGet(Device device, unsigned gpu_instance, GpmSample sample) {
  return OnGpu(NvmlCall::kGpmMigSampleGet, device, [&](const CallTarget& t) {
    const auto is_it = [&](const SimMigInstance& mig) {
      return mig.exists && mig.gpu_instance == gpu_instance;
    };
    if (std::ranges::none_of(t.gpu.mig, is_it)) return Return::kNotFound;
    return sample->Take(t, std::ranges::none_of(t.gpu.processes, [&](const SimProcess& process) {
                          return process.RunsAt(t.now) && process.mig_slot >= 0 &&
                                 is_it(t.gpu.mig[process.mig_slot]);
                        }));
  });
}

Return nvmlGpmMetricsGet(GpmMetrics* query) {
  return OnDriver(NvmlCall::kGpmMetricsGet, [&](SimState&) {
    if (query->version != kGpmVersion) return Return::kArgumentVersionMismatch;
    const GpmSampleObject* earlier = query->earlier;
    const GpmSampleObject* later = query->later;
    if (!earlier || !later || !later->gpu || earlier->gpu != later->gpu ||
        query->count > kMaxGpmMetrics) {
      return Return::kInvalidArgument;
    }
    const double span = later->seconds - earlier->seconds;
    for (GpmMetric& metric : std::span(query->metrics.data(), query->count)) {
      const auto* source = std::ranges::find(kSources, metric.id, &GpmMetricSource::id);
      metric.status =
          source == kSources.end() ? Return::kNotSupported : (*later->gpu)[source->key].status;
      if (metric.status != Return::kSuccess) continue;
      const auto i = source - kSources.begin();
      const double mean =
          later->idle ? 0 : std::max(later->integrals[i] - earlier->integrals[i], 0.0) / span;
      metric.value = span < 0.1 ? std::numeric_limits<double>::quiet_NaN() : mean / source->per;
    }
    return Return::kSuccess;
  });
}

}  // namespace gpuward::nvml
