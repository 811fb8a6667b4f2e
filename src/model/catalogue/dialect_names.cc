#include "model/catalogue/dialect_names.h"

#include <algorithm>

#include <fmt/core.h>

#include "base/text/strings.h"

namespace gpuward {
namespace {

/// Sites choose the prefix of AMD's names, so any prefix that ends in an underscore is accepted.
bool IsAmdName(std::string_view name, std::string_view unprefixed) {
  if (unprefixed.empty() || !name.ends_with(unprefixed)) return false;
  name.remove_suffix(unprefixed.size());
  return name.empty() || (name.ends_with('_') && !name.starts_with("gpuward_"));
}

}  // namespace

std::span<const DerivedName> DerivedNames() {
  using enum Metric;
  // clang-format off
  static const std::vector<DerivedName> names{
      {"xpum2", "hw_gpu_info", "Always 1. The labels describe the GPU."},
      {"xpum2", "hw_status", "1 for each state that the GPU or one of its parts is in, and otherwise 0.",
       {kWedged, kEccEnabled, kMemoryHealth, kTemperature, kMemoryTemperature, kThrottlePowerCap,
        kThrottleCurrentLimit, kThrottleThermal, kThrottleHardwareThermal}},
      {"xpum2", "hw_memory_utilization_ratio", "The share of the memory that is allocated.",
       {kMemoryUsed, kMemoryTotal}},
      {"xpum2", "hw_gpu_io_rate_bytes_per_second", "The PCIe traffic in both directions together.",
       {kPcieTx, kPcieRx}},
      {"xpum2", "hw_gpu_bandwidth_limit_bytes_per_second", "What the PCIe link can carry in one direction.",
       {kPcieMaxGeneration, kPcieMaxLanes}},
      {"xpum2", "hw_gpu_bandwidth_utilization_ratio",
       "The PCIe traffic in both directions, divided by what one direction can carry.",
       {kPcieTx, kPcieRx, kPcieMaxGeneration, kPcieMaxLanes}},
      {"amd", "gpu_nodes_total", "The number of AMD GPUs. A partitioned GPU counts once for each partition."},
      {"amd", "gpu_health", "1 if the GPU's health is ok or warning, and otherwise 0."},
      {"amd", "gpu_package_power", "The power of an MI300 or later, in watts.", {kPower}},
      {"amd", "gpu_average_package_power", "The power of a Radeon, or of an Instinct before MI300, in watts.",
       {kPower}},
      {"amd", "gpu_gfx_busy_instantaneous", "The utilization of a partition or an undivided GPU, in percent.",
       {kUtilization}},
      {"amd", "gpu_free_vram", "The memory that is not allocated, in MiB.", {kMemoryUsed, kMemoryTotal}},
      {"amd", "gpu_ecc_correct_total", "Corrected errors in all hardware blocks.",
       {kEccCorrectedVolatile, kComputeCorrected, kNonComputeCorrected}},
      {"amd", "gpu_ecc_uncorrect_total", "Uncorrected errors in all hardware blocks.",
       {kEccUncorrectedVolatile, kComputeUncorrected, kNonComputeUncorrected}},
      {"amd", "gpu_ecc_deferred_total", "Deferred errors in the memory.", {kEccDeferred}},
      {"amd", "pcie_speed", "The PCIe link's current speed, in GT/s.", {kPcieGeneration}},
      {"amd", "pcie_max_speed", "The PCIe link's highest speed, in GT/s.", {kPcieMaxGeneration}},
      {"otel", "hw.status", "1 for the GPU's state of health, and 0 for the other states."},
      {"otel", "hw.gpu.memory.utilization", "The share of the memory that is allocated.",
       {kMemoryUsed, kMemoryTotal}},
  };
  // clang-format on
  return names;
}

const DerivedName* FindDerivedName(std::string_view name) {
  const std::span<const DerivedName> names = DerivedNames();
  const auto found = std::ranges::find_if(names, [&](const DerivedName& derived) {
    return derived.dialect == "amd" ? IsAmdName(name, derived.name) : name == derived.name;
  });
  return found == names.end() ? nullptr : &*found;
}

std::vector<const MetricInfo*> MetricsWithDialectName(std::string_view name) {
  std::vector<const MetricInfo*> found;
  if (name.empty()) return found;
  for (const MetricInfo& metric : Catalogue()) {
    if (name == metric.xpum.name || name == metric.xpum2.name || name == metric.otel.name ||
        IsAmdName(name, metric.amd.name))
      found.push_back(&metric);
  }
  return found;
}

std::string DescribeName(const DialectName& name) {
  std::vector<std::string> labels;
  for (const FixedLabel& label : name.labels) {
    if (!label.name.empty()) labels.push_back(fmt::format("{}=\"{}\"", label.name, label.value));
  }
  return labels.empty() ? std::string(name.name)
                        : fmt::format("{}{{{}}}", name.name, Join(labels, ","));
}

}  // namespace gpuward
