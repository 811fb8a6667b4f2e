#include "probe/intel/utilization.h"

#include <algorithm>
#include <map>

#include "base/text/strings.h"
#include "probe/drm/device.h"
#include "probe/intel/tiles.h"

namespace gpuward::probe::intel {
namespace {

using Engines = std::expected<std::vector<Engine>, Missing>;

constexpr auto kKindMetrics = std::to_array<std::pair<EngineKind, Metric>>({
    {EngineKind::kRender, Metric::kRenderUtilization},
    {EngineKind::kCompute, Metric::kComputeUtilization},
    {EngineKind::kCopy, Metric::kCopyUtilization},
    {EngineKind::kVideo, Metric::kMediaUtilization},
});

std::vector<Metric> AllMetrics() {
  std::vector<Metric> metrics{Metric::kUtilization};
  for (const auto& [kind, metric] : kKindMetrics) metrics.push_back(metric);
  return metrics;
}

EngineKind KindInFdinfo(std::string_view name) {
  constexpr auto kI915 = NameList("render", "copy", "video", "video-enhance", "compute");
  constexpr auto kXe = NameList("rcs", "bcs", "vcs", "vecs", "ccs");
  const auto place = [&](const auto& names) {
    return std::ranges::find(names, name) - names.begin();
  };
  return static_cast<EngineKind>(std::min(place(kI915), place(kXe)));
}

Engines FromClients(const drm::ClientActivity& use) {
  std::vector<Engine> engines;
  for (const auto& [name, share] : TRY(use.engines))
    engines.push_back({.kind = KindInFdinfo(name), .utilization_ratio = share});
  std::ranges::sort(engines, {}, &Engine::kind);
  return engines;
}

void StoreUtilization(const Engines& engines, Sample& sample) {
  sample.engines = engines.value_or(std::vector<Engine>());
  if (!engines) {
    for (const Metric metric : AllMetrics()) {
      sample.readings[metric] = Absent(engines.error());
      for (Tile& tile : sample.tiles) tile.readings[metric] = Absent(engines.error());
    }
    return;
  }
  std::map<std::optional<int>, double> busiest;
  if (engines->empty()) busiest[std::nullopt] = 0;  // No process has ever named an engine.
  for (const Engine& engine : *engines)
    busiest[engine.tile] = std::max(busiest[engine.tile], engine.utilization_ratio);
  std::vector<TileReading> parts;
  parts.reserve(busiest.size());
  for (const auto& [tile, share] : busiest) parts.push_back({tile, share});
  StoreByTile(sample, Metric::kUtilization, Combination::kMean, parts);

  for (const auto& [kind, metric] : kKindMetrics) {
    parts.clear();
    for (const Engine& engine : *engines) {
      if (engine.kind == kind) parts.push_back({engine.tile, engine.utilization_ratio});
    }
    StoreByTile(sample, metric, Combination::kMean, parts);
  }
}

std::string NoteOnClients(const drm::ClientActivity& use, const Engines& engines) {
  const std::string hint(drm::CoverageHint(use.coverage));
  if (engines || engines.error() == Missing::kStale) return "From the processes' fdinfo. " + hint;
  if (engines.error() == Missing::kDisabled)
    return "Reading fdinfo needs the collector \"processes\".";
  if (engines.error() != Missing::kNotSupported && hint.empty())
    return "A process's fdinfo cannot be read.";
  return hint.empty() ? "No process's fdinfo reports engine times." : hint;
}

}  // namespace

void UtilizationReader::Read(const RoundPlan& round, const RenderNode& node, const Gts& gts,
                             const drm::ClientActivity& use, Sample& sample) {
  if (!round.Enabled(Collector::kUtilization)) {
    ReleaseGpu();
    return;
  }
  if (!pmu_ || (*pmu_ ? (*pmu_)->IsOutdated() : round.slowest >= ReadPace::kEvery5Seconds))
    pmu_ = Pmu::Open(card_, sysroot_, node, gts);
  if (*pmu_) {
    const Engines engines = (*pmu_)->Read();
    if (engines == std::unexpected(Missing::kError)) ReleaseGpu();
    StoreUtilization(engines, sample);
    drm::SetNote(sample, AllMetrics(), "From the perf PMU.");
    return;
  }

  const Pmu::Unavailable& unavailable = pmu_->error();
  Engines engines = FromClients(use);
  std::string note = NoteOnClients(use, engines);
  if (sample.readings.IsSet(Metric::kVirtualFunctions) && engines && use.processes.empty()) {
    engines = std::unexpected(Missing::kNotSupported);
    note = "fdinfo does not show the virtual functions' work.";
  }
  if (engines == std::unexpected(Missing::kNotSupported))
    engines = std::unexpected(unavailable.reason);
  StoreUtilization(engines, sample);
  drm::SetNote(sample, AllMetrics(), fmt::format("{} {}", Trim(note), unavailable.explanation));
}

}  // namespace gpuward::probe::intel
