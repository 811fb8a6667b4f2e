// The DCGM fields that gpuward serves when it imitates dcgm-exporter or dcgmi. Most are catalogue
// metrics under their DCGM names. A few are computed from several metrics or from other facts.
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

/// The device whose fields are being read, together with its node. DCGM calls a device an entity.
struct DcgmEntity : DeviceRef {
  /// A MIG instance reports its GPU's value for a metric of the whole GPU, as in dcgm-exporter.
  const Reading& operator[](Metric metric) const;

  const Node& node;
  std::optional<int> port = {};  ///< Set if the entity is one NVLink port of the GPU.
};

/// What has a value of a field.
enum class DcgmLevel {
  kDevice,    ///< A GPU or a MIG instance.
  kPort,      ///< An NVLink port.
  kExporter,  ///< dcgm-exporter computes the field itself, and gives a device several series.
};

/// One DCGM field, and how to get its value.
struct DcgmField {
  /// Returns the value in DCGM's unit, or nothing if the value is missing or the field is text.
  std::optional<double> NumberOf(const DcgmEntity& entity) const;
  /// Returns the value as text, or an empty string if it is missing. `decimals` is for fractions.
  std::string TextOf(const DcgmEntity& entity, int decimals) const;
  /// Whether the field has no number, so that the exporter can serve it only as a label.
  bool IsText() const { return text != nullptr && derive == nullptr; }

  DcgmName dcgm;
  std::string_view meaning;
  const MetricInfo* metric = nullptr;  ///< Set if the catalogue's row has this field's name.
  /// Returns the value before `dcgm.scale` is applied. It takes the place of the metric's reading.
  std::optional<double> (*derive)(const DcgmEntity&, int argument) = nullptr;
  std::string (*text)(const DcgmEntity&, int argument) = nullptr;
  int argument = 0;  ///< Tells apart the fields that share one of those functions.
  DcgmLevel level = DcgmLevel::kDevice;
};

std::span<const DcgmField> DcgmFields();

/// Finds a field by its name or its alias. Returns null if gpuward does not serve the field.
const DcgmField* FindDcgmField(std::string_view name);

enum class DcgmType { kGauge, kCounter, kHistogram, kSummary, kLabel };
constexpr auto EnumNamesOf(DcgmType) {
  return NameList("gauge", "counter", "histogram", "summary", "label");
}

/// One line of a counters file, which is the CSV file that lists the fields for dcgm-exporter to
/// serve.
struct DcgmCounter {
  std::string name;  ///< The name as the file has it. The field is served under this name.
  const DcgmField* field;
  DcgmType type;
  std::string help;

  bool operator==(const DcgmCounter&) const = default;
};

/// Returns the fields that dcgm-exporter serves when it is not given a file.
std::vector<DcgmCounter> DefaultDcgmCounters();

/// Formats a PCI address as NVML does: "00000000:1A:00.0".
std::string NvmlBusId(std::string_view pci_address);

}  // namespace gpuward
