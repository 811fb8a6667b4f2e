#include "export/otlp/native_sink.h"

namespace gpuward::exporter::otlp {
namespace {

/// The end of a Prometheus name, and its unit in UCUM. "_rpm" stays in the name, which would
/// otherwise be the same for a fan's speed and for its ratio.
constexpr std::array<std::pair<std::string_view, std::string_view>, 9> kUnits{{
    {"_bytes_per_second", "By/s"},
    {"_bytes", "By"},
    {"_ratio", "1"},
    {"_celsius", "Cel"},
    {"_watts", "W"},
    {"_joules", "J"},
    {"_hertz", "Hz"},
    {"_seconds", "s"},
    {"_volts", "V"},
}};

bool RemoveSuffix(std::string& name, std::string_view suffix) {
  if (!name.ends_with(suffix)) return false;
  name.resize(name.size() - suffix.size());
  return true;
}

std::string_view TakeUnit(std::string& name) {
  for (const auto& [suffix, unit] : kUnits) {
    if (RemoveSuffix(name, suffix)) return unit;
  }
  return name.ends_with("_rpm") ? "rpm" : "";
}

}  // namespace

void NativeSink::StartFamily(MetricFamily family) {
  std::string& name = family.name;
  // An Xid's series appears with its first error, which must count as an increase.
  const bool counts_from_boot = name == "gpuward_xid_errors_total";
  const bool is_counter = family.type == MetricType::kCounter;
  if (is_counter) RemoveSuffix(name, "_total");
  const std::string_view unit = TakeUnit(name);
  name.at(name.find('_')) = '.';
  out_.StartMetric({name, unit, is_counter ? Instrument::kCounter : Instrument::kGauge,
                    ValueType::kDouble, family.help},
                   counts_from_boot ? std::optional(boot_time_) : std::nullopt);
}

void NativeSink::AddSample(const LabelSet& labels, double value) {
  const auto [entry, is_new] = attributes_by_labels_.try_emplace(labels.Text());
  if (is_new) {
    AttributeWriter attributes(entry->second, kPointAttributes);
    for (const auto& [name, text] : labels.Pairs()) attributes.Text(name, text);
  }
  out_.AddPoint(entry->second, value);
}

}  // namespace gpuward::exporter::otlp
