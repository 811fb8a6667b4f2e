#include "export/dialect_parts.h"

#include <algorithm>

#include "model/catalogue/dialect_names.h"

namespace gpuward::exporter {

std::string CatalogueFamily::Help() const {
  std::string help = "As gpuward's";
  for (const MetricInfo* metric : members)
    help.append(metric == members.front() ? " " : ", ").append(metric->key);
  return help + ".";
}

MetricType CatalogueFamily::Type() const {
  return members.front()->kind == MetricKind::kCounter ? MetricType::kCounter : MetricType::kGauge;
}

std::vector<CatalogueFamily> FamiliesNamedBy(std::string_view (*name_of)(const MetricInfo&)) {
  std::vector<CatalogueFamily> families;
  for (const MetricInfo& metric : Catalogue()) {
    const std::string_view name = name_of(metric);
    if (name.empty()) continue;
    const auto found = std::ranges::find(families, name, &CatalogueFamily::name);
    if (found == families.end()) {
      families.push_back({name, {&metric}});
    } else {
      found->members.push_back(&metric);
    }
  }
  return families;
}

void StartDerivedFamily(MetricSink& out, std::string_view name, std::string_view prefix) {
  out.StartFamily(
      {std::string(prefix).append(name), MetricType::kGauge, FindDerivedName(name)->meaning});
}

LabelSet WithFixedLabels(LabelSet labels, const DialectName& name) {
  for (const FixedLabel& label : name.labels) AddIfKnown(labels, label.name, label.value);
  return labels;
}

void AddIfKnown(LabelSet& labels, std::string_view name, std::string_view value) {
  if (!value.empty()) labels.Add(name, value);
}

void MarkIfSimulated(LabelSet& labels, const Node& node) {
  if (!node.simulation.empty()) labels.Add("simulated", "true");
}

Reading MemoryRatio(const Readings& readings) {
  const Reading& used = readings[Metric::kMemoryUsed];
  const double total = readings[Metric::kMemoryTotal].value_or(0);
  return used && total > 0 ? *used / total : Absent(Missing::kNotSupported);
}

int TileCount(const Gpu& gpu) { return std::max(static_cast<int>(gpu.sample.tiles.size()), 1); }

}  // namespace gpuward::exporter
