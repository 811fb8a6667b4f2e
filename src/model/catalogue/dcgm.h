// The fields of dcgm-exporter's dialect: catalogue metrics under their DCGM names, and the few that
// DCGM puts together differently.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/catalogue/catalogue.h"
#include "model/device_ref.h"
#include "model/node.h"

namespace gpuward {

/// What one series describes: a GPU, or one of its MIG instances.
struct DcgmEntity : DeviceRef {
  /// An instance repeats its GPU's value where it has none of its own, as in dcgm-exporter.
  const Reading& operator[](Metric metric) const;

  const Node& node;
};

struct DcgmField {
  /// In DCGM's unit. None if it is missing, or if the field is text.
  std::optional<double> NumberOf(const DcgmEntity& entity) const;

  DcgmName dcgm;
  std::string_view meaning;
  const MetricInfo* metric = nullptr;
  std::optional<double> (*derive)(const DcgmEntity&) = nullptr;
  std::string (*text)(const DcgmEntity&) = nullptr;  ///< Set if the field can only be a label.
};

std::span<const DcgmField> DcgmFields();

/// By either of its names. Null if gpuward does not serve it.
const DcgmField* FindDcgmField(std::string_view name);

enum class DcgmType { kGauge, kCounter, kHistogram, kSummary, kLabel };
constexpr auto WordsOf(DcgmType) {
  return Words("gauge", "counter", "histogram", "summary", "label");
}

/// One line of a counters file.
struct DcgmCounter {
  std::string name;  ///< As written, which is the name that it is served under.
  const DcgmField* field;
  DcgmType type;
  std::string help;

  bool operator==(const DcgmCounter&) const = default;
};

/// The fields that dcgm-exporter serves when it is not given a file.
std::vector<DcgmCounter> DefaultDcgmCounters();

/// A PCI address as NVML writes it: "00000000:1A:00.0".
std::string NvmlBusId(std::string_view pci_address);

}  // namespace gpuward
