// Lists and finds the names that gpuward's metrics have in other systems. The tables are constant,
// so any thread may read them.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/catalogue/catalogue.h"

namespace gpuward {

/// One of the catalogue's columns that hold a `DialectName`.
struct NameColumn {
  std::string_view key;    ///< The column's name in JSON.
  std::string_view title;  ///< The system's name for people.
  DialectName MetricInfo::* member;
};
inline constexpr std::array<NameColumn, 3> kNameColumns{{{"xpum2", "XPUM 2", &MetricInfo::xpum2},
                                                         {"amd", "AMD metric", &MetricInfo::amd},
                                                         {"otel", "OTLP", &MetricInfo::otel}}};

/// Another system's metric that is not simply a row of the catalogue under another name.
struct DerivedName {
  std::string_view dialect;  ///< The `key` of a `NameColumn`.
  std::string_view name;
  std::string_view meaning;
  std::vector<Metric> sources = {};  ///< The rows that its value is computed from.
};
std::span<const DerivedName> DerivedNames();

/// Returns null if no derived metric has the name. A name of the `amd` dialect may have a prefix.
const DerivedName* FindDerivedName(std::string_view name);

/// Returns every metric that has this name in XPU Manager, AMD's exporter or OpenTelemetry. A name
/// of AMD's exporter may have a prefix.
std::vector<const MetricInfo*> MetricsWithDialectName(std::string_view name);

/// Returns the name with its labels, such as `gpu_clock{clock_type="memory"}`.
std::string DescribeName(const DialectName& name);

}  // namespace gpuward
