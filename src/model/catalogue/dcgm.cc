#include "model/catalogue/dcgm.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/text/strings.h"
#include "model/catalogue/dcgm_fields.h"

namespace gpuward {

const Reading& DcgmEntity::operator[](Metric metric) const {
  const bool own = partition != nullptr && InfoOf(metric).scope != MetricScope::kGpu;
  return (own ? partition->readings : gpu->sample.readings)[metric];
}

std::optional<double> DcgmField::NumberOf(const DcgmEntity& entity) const {
  std::optional<double> raw;
  if (derive) {
    raw = derive(entity, argument);
  } else if (metric != nullptr && entity[metric->id]) {
    raw = *entity[metric->id];
  }
  if (!raw) return std::nullopt;
  const double number = *raw * dcgm.scale;
  // DCGM divides whole numbers, which truncates. The margin absorbs the error of our own scaling.
  return dcgm.fractional ? number : std::floor(number + std::clamp(number * 1e-15, 1e-7, 0.25));
}

std::string DcgmField::TextOf(const DcgmEntity& entity, int decimals) const {
  if (text) return text(entity, argument);
  const std::optional<double> number = NumberOf(entity);
  return number ? fmt::format("{:.{}f}", *number, dcgm.fractional ? decimals : 0) : "";
}

std::span<const DcgmField> DcgmFields() {
  static const std::vector<DcgmField> fields = MakeDcgmFields();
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
