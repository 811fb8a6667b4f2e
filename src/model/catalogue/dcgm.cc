#include "model/catalogue/dcgm.h"

#include <algorithm>
#include <cmath>

#include "base/text/strings.h"

namespace gpuward {
namespace {

using Number = std::optional<double>;

Number ClockEventMask(const DcgmEntity& entity) {
  constexpr std::array kByBit{Metric::kThrottleIdle,
                              Metric::kThrottleClockSetting,
                              Metric::kThrottlePowerCap,
                              Metric::kThrottleHardwareSlowdown,
                              Metric::kThrottleSyncBoost,
                              Metric::kThrottleThermal,
                              Metric::kThrottleHardwareThermal,
                              Metric::kThrottlePowerBrake,
                              Metric::kThrottleDisplayClock};
  double mask = 0;
  for (int bit = 0; const Metric reason : kByBit) {
    if (!entity[reason]) return std::nullopt;
    mask += std::ldexp(*entity[reason], bit++);
  }
  return mask;
}

// DCGM calls this field a counter, but the value is a rate, in thousands of KiB a second.
Number LinkBandwidth(const DcgmEntity& entity) {
  if (!entity[Metric::kLinkTx] || !entity[Metric::kLinkRx]) return std::nullopt;
  return (*entity[Metric::kLinkTx] + *entity[Metric::kLinkRx]) / 1024 / 1000;
}

Number MemoryUsedShare(const DcgmEntity& entity) {
  if (!entity[Metric::kMemoryUsed] || !entity[Metric::kMemoryFree]) return std::nullopt;
  const double usable = *entity[Metric::kMemoryUsed] + *entity[Metric::kMemoryFree];
  return usable > 0 ? Number(*entity[Metric::kMemoryUsed] / usable) : std::nullopt;
}

Number NvmlComputeMode(const DcgmEntity& entity) {
  constexpr std::array kByNumber{ComputeMode::kDefault, ComputeMode::kExclusiveThread,
                                 ComputeMode::kProhibited, ComputeMode::kExclusiveProcess};
  const auto* found =
      std::ranges::find(kByNumber, entity.gpu->sample.compute_mode.value_or(ComputeMode::kUnknown));
  return found == kByNumber.end() ? std::nullopt : Number(found - kByNumber.begin());
}

std::string LibraryVersion(const DcgmEntity& entity) {
  const auto found =
      std::ranges::find(entity.node.drivers, entity.gpu->vendor, &DriverStatus::vendor);
  return found == entity.node.drivers.end() ? "" : found->library_version;
}

std::vector<DcgmField> MakeFields() {
  std::vector<DcgmField> fields;
  for (const MetricInfo& metric : Catalogue()) {
    if (!metric.dcgm.name.empty()) fields.push_back({metric.dcgm, metric.meaning, &metric});
  }
  const auto derived = [&](DcgmName name, std::string_view meaning, auto derive) {
    fields.push_back({.dcgm = name, .meaning = meaning, .derive = derive});
  };
  derived({"DCGM_FI_DEV_CLOCK_THROTTLE_REASONS", "DCGM_FI_DEV_CLOCKS_EVENT_REASONS"},
          "The throttle reasons as NVML's bit mask.", ClockEventMask);
  derived({"DCGM_FI_DEV_NVLINK_BANDWIDTH_TOTAL", "DCGM_FI_DEV_NVLINK_THROUGHPUT_TOTAL"},
          "The rate of NVLink traffic in both directions, in thousands of KiB per second.",
          LinkBandwidth);
  derived({"DCGM_FI_DEV_FB_USED_PERCENT", "DCGM_FI_DEV_FB_USED_RATIO", 1, true},
          "Share of the usable memory that is allocated, from 0 to 1.", MemoryUsedShare);
  derived({"DCGM_FI_DEV_COMPUTE_MODE", "DCGM_FI_DEV_GPU_COMPUTE_MODE"},
          "The compute mode, as NVML numbers it.", NvmlComputeMode);
  derived({"DCGM_FI_DEV_MINOR_NUMBER", "DCGM_FI_DEV_GPU_MINOR_NUMBER"}, "The N of /dev/nvidiaN.",
          [](const DcgmEntity& e) -> Number { return e.gpu->identity.minor; });
  derived({"DCGM_FI_DEV_NVML_INDEX"}, "The GPU's index in NVML.",
          [](const DcgmEntity& e) -> Number { return e.gpu->ordinal; });
  derived({"DCGM_FI_DEV_COUNT", "DCGM_FI_SYSTEM_GPU_QUANTITY"},
          "The number of NVIDIA GPUs that gpuward reports.", [](const DcgmEntity& e) -> Number {
            return std::ranges::count_if(e.node.gpus, [&](const Gpu& gpu) {
              return gpu.vendor == e.gpu->vendor && gpu.index;
            });
          });

  const auto label = [&](DcgmName name, std::string_view meaning, auto text) {
    fields.push_back({.dcgm = name, .meaning = meaning, .text = text});
  };
  using Entity = const DcgmEntity&;
  label({"DCGM_FI_DRIVER_VERSION", "DCGM_FI_SYSTEM_DRIVER_VERSION"}, "Driver version.",
        [](Entity e) { return std::string(DriverVersionOf(e.node, e.gpu->vendor)); });
  label({"DCGM_FI_NVML_VERSION", "DCGM_FI_SYSTEM_NVML_VERSION"}, "NVML version.", LibraryVersion);
  label({"DCGM_FI_DEV_NAME", "DCGM_FI_DEV_GPU_NAME"}, "Model name.",
        [](Entity e) { return e.gpu->identity.name; });
  label({"DCGM_FI_DEV_UUID", "DCGM_FI_DEV_GPU_UUID"}, "UUID.",
        [](Entity e) { return e.gpu->identity.uuid; });
  label({"DCGM_FI_DEV_PCI_BUSID", "DCGM_FI_DEV_PCI_BUS_ID"}, "PCI address.",
        [](Entity e) { return NvmlBusId(e.gpu->identity.pci_address); });
  label({"DCGM_FI_DEV_BRAND", "DCGM_FI_DEV_GPU_BRAND"}, "Brand.",
        [](Entity e) { return std::string(AttributeOf(*e.gpu, "brand")); });
  label({"DCGM_FI_DEV_SERIAL", "DCGM_FI_DEV_BOARD_SERIAL"}, "Serial number.",
        [](Entity e) { return std::string(AttributeOf(*e.gpu, "serial")); });
  label({"DCGM_FI_DEV_VBIOS_VERSION"}, "VBIOS version.",
        [](Entity e) { return std::string(AttributeOf(*e.gpu, "vbios_version")); });
  return fields;
}

}  // namespace

const Reading& DcgmEntity::operator[](Metric metric) const {
  const bool own = partition != nullptr && InfoOf(metric).scope != MetricScope::kGpu;
  return (own ? partition->readings : gpu->sample.readings)[metric];
}

std::optional<double> DcgmField::NumberOf(const DcgmEntity& entity) const {
  Number number = derive ? derive(entity) : std::nullopt;
  if (metric && entity[metric->id]) number = *entity[metric->id] * dcgm.scale;
  if (!number || dcgm.fractional) return number;
  // DCGM divides whole numbers, which truncates. The margin absorbs the error of our own scaling.
  return std::floor(*number + std::max(1e-7, *number * 1e-15));
}

std::span<const DcgmField> DcgmFields() {
  static const std::vector<DcgmField> fields = MakeFields();
  return fields;
}

const DcgmField* FindDcgmField(std::string_view name) {
  for (const DcgmField& field : DcgmFields()) {
    if (!name.empty() && (name == field.dcgm.name || name == field.dcgm.alias)) return &field;
  }
  return nullptr;
}

std::vector<DcgmCounter> DefaultDcgmCounters() {
  std::vector<DcgmCounter> counters;
  const auto add = [&](DcgmType type, std::initializer_list<std::string_view> suffixes) {
    for (const std::string_view suffix : suffixes) {
      const std::string name = "DCGM_FI_" + std::string(suffix);
      counters.push_back({name, FindDcgmField(name), type, ""});
    }
  };
  add(DcgmType::kGauge, {"DEV_SM_CLOCK",
                         "DEV_MEM_CLOCK",
                         "DEV_MEMORY_TEMP",
                         "DEV_GPU_TEMP",
                         "DEV_POWER_USAGE",
                         "DEV_GPU_UTIL",
                         "DEV_MEM_COPY_UTIL",
                         "DEV_ENC_UTIL",
                         "DEV_DEC_UTIL",
                         "DEV_XID_ERRORS",
                         "DEV_FB_FREE",
                         "DEV_FB_USED",
                         "DEV_FB_RESERVED",
                         "DEV_VGPU_LICENSE_STATUS",
                         "DEV_ROW_REMAP_FAILURE",
                         "PROF_GR_ENGINE_ACTIVE",
                         "PROF_PIPE_TENSOR_ACTIVE",
                         "PROF_DRAM_ACTIVE",
                         "PROF_PCIE_TX_BYTES",
                         "PROF_PCIE_RX_BYTES"});
  add(DcgmType::kCounter,
      {"DEV_TOTAL_ENERGY_CONSUMPTION", "DEV_PCIE_REPLAY_COUNTER", "DEV_NVLINK_BANDWIDTH_TOTAL",
       "DEV_UNCORRECTABLE_REMAPPED_ROWS", "DEV_CORRECTABLE_REMAPPED_ROWS"});
  add(DcgmType::kLabel, {"DRIVER_VERSION"});
  return counters;
}

std::string NvmlBusId(std::string_view pci_address) {
  const std::size_t domain_digits = pci_address.find(':');
  if (domain_digits > 8) return std::string(pci_address);
  return std::string(8 - domain_digits, '0') + Upper(pci_address);
}

}  // namespace gpuward
