#include "model/fleet.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "base/unicode.h"
#include "model/slicer.h"

namespace gpuward {
namespace {

constexpr std::size_t kLongestReason = 200;

GpuBrief BriefOf(const Gpu& gpu) {
  const Readings& readings = gpu.sample.readings;
  GpuBrief brief{gpu.vendor, gpu.index, gpu.ordinal,    gpu.identity,
                 gpu.health, "",        gpu.allocation, gpu.sample.compute_mode};
  if (!gpu.reasons.empty())
    brief.reason =
        CutToBytes(std::ranges::max(gpu.reasons, {}, &Reason::severity).message, kLongestReason);
  for (const Metric metric : kBriefed) {
    const Reading reading =
        metric == Metric::kUtilization ? UtilizationIn(readings) : readings[metric];
    brief.values.push_back(reading.value_or(NAN));
  }
  return brief;
}

}  // namespace

std::optional<double> GpuBrief::operator[](Metric metric) const {
  const std::size_t place = std::ranges::find(kBriefed, metric) - kBriefed.begin();
  if (place >= std::min(values.size(), kBriefed.size()) || !std::isfinite(values[place]))
    return std::nullopt;
  return values[place];
}

Brief BriefOf(const Node& node) {
  Brief brief{.simulated = !node.simulation.empty(), .version = node.agent.version};
  for (const Gpu& gpu : node.gpus) brief.gpus.push_back(BriefOf(gpu));
  for (const DriverStatus& driver : node.drivers)
    brief.drivers.push_back({driver.vendor, driver.state, driver.version});
  return brief;
}

bool SameButForReadings(const Brief& a, const Brief& b) {
  const auto standing = [](const GpuBrief& g) {
    return std::tie(g.index, g.identity, g.health, g.allocation, g.compute_mode);
  };
  return a.drivers == b.drivers && a.version == b.version && a.listen == b.listen &&
         std::ranges::equal(a.gpus, b.gpus, {}, standing, standing);
}

std::vector<std::string> PresentUuids(const Brief& brief) {
  std::vector<std::string> uuids;
  for (const GpuBrief& gpu : brief.gpus) {
    if (gpu.index && gpu.health != Health::kLost && !gpu.identity.uuid.starts_with(kUnidentified))
      uuids.push_back(gpu.identity.uuid);
  }
  return uuids;
}

std::string Designation(const HostIdentity& host) {
  return (host.name.empty() ? "the host" : host.name) + " at " + host.address;
}

Brief Merge(const Brief& before, Brief report) {
  const std::size_t reported = report.gpus.size();
  for (const GpuBrief& known : before.gpus) {
    const std::string& uuid = known.identity.uuid;
    const auto same = [&](const GpuBrief& gpu) { return gpu.identity.uuid == uuid; };
    if (uuid.starts_with(kUnidentified) || std::ranges::count(report.dismissed, uuid) > 0 ||
        std::ranges::any_of(std::span(report.gpus).first(reported), same)) {
      continue;
    }
    report.gpus.push_back({.vendor = known.vendor,
                           .identity = known.identity,
                           .health = Health::kLost,
                           .reason = "the node no longer reports it"});
  }
  report.dismissed.clear();
  std::ranges::sort(report.gpus, {}, [](const GpuBrief& g) {
    return std::pair(g.index.value_or(INT32_MAX), std::string_view(g.identity.uuid));
  });
  return report;
}

}  // namespace gpuward
