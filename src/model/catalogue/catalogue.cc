#include "model/catalogue/catalogue.h"

#include <algorithm>

#include <fmt/core.h>

#include "model/catalogue/rows.h"

namespace gpuward {

static_assert(std::ranges::all_of(catalogue::kRows,
                                  [](const MetricInfo& row) {
                                    return &row == &catalogue::kRows[static_cast<int>(row.id)];
                                  }),
              "every metric needs a row, at the position of its ID");

std::span<const MetricInfo, kMetricCount> Catalogue() { return catalogue::kRows; }

const MetricInfo* FindMetric(std::string_view name) {
  if (name.empty()) return nullptr;
  for (const MetricInfo& row : Catalogue()) {
    if (name == row.key || name == row.dcgm.name || name == row.dcgm.alias) return &row;
    if (name == row.xpum.name) return &row;
    if (name.starts_with("gpuward_") && name == PrometheusName(row)) return &row;
  }
  return nullptr;
}

std::string_view UnitOf(const MetricInfo& metric) {
  for (const std::string_view unit : NameList("bytes_per_second", "bytes", "ratio", "celsius",
                                              "watts", "joules", "hertz", "seconds", "rpm")) {
    if (metric.key.ends_with(unit)) return unit;
  }
  return {};
}

std::string DescribePace(const MetricInfo& metric) {
  const std::string_view pace = EnumName(metric.pace);
  if (metric.pace != ReadPace::kEveryRound || metric.skip == SkipRule::kNever ||
      metric.nvidia.empty())
    return std::string(pace);
  return fmt::format("{} (NVML: one in {} {})", pace, kRoundsPerFullRound,
                     metric.skip == SkipRule::kAtRest ? "at rest" : "while steady");
}

std::string PrometheusName(const MetricInfo& metric, std::string_view prefix) {
  return fmt::format("{}{}{}", prefix, metric.key,
                     metric.kind == MetricKind::kCounter ? "_total" : "");
}

}  // namespace gpuward
