// What the dialects have in common: families that are made from a column of the catalogue, shared
// labels, and values that several of them derive.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "export/metric_sink.h"
#include "model/catalogue/catalogue.h"
#include "model/node.h"

namespace gpuward::exporter {

/// The metrics that share one name in a dialect, in the order of the catalogue.
struct CatalogueFamily {
  /// Returns a help text that names the members by their keys.
  std::string Help() const;
  MetricType Type() const;

  std::string_view name;
  std::vector<const MetricInfo*> members;
};

/// Groups the catalogue by the names that `name_of` returns, and skips metrics without a name.
std::vector<CatalogueFamily> FamiliesNamedBy(std::string_view (*name_of)(const MetricInfo&));

/// Starts a gauge from the table in model/catalogue/dialect_names.cc, which must have the name.
void StartDerivedFamily(MetricSink& out, std::string_view name, std::string_view prefix = {});

LabelSet WithFixedLabels(LabelSet labels, const DialectName& name);

/// Prometheus treats an empty label as absent, so this adds the label only if it has a value.
void AddIfKnown(LabelSet& labels, std::string_view name, std::string_view value);

/// Adds `simulated="true"` on a simulated node, so that nobody takes its values for real ones.
void MarkIfSimulated(LabelSet& labels, const Node& node);

/// Returns the share of the memory that is allocated.
Reading MemoryRatio(const Readings& readings);

/// Returns 1 for a GPU that is not divided into tiles.
int TileCount(const Gpu& gpu);

}  // namespace gpuward::exporter
