#include "model/fleet.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <tuple>

#include "base/text/unicode.h"
#include "model/link_count.h"

namespace gpuward {
namespace {

constexpr std::size_t kMaxTextBytes = 200;

void Shorten(std::initializer_list<std::string*> texts) {
  for (std::string* text : texts) text->resize(TruncateToBytes(*text, kMaxTextBytes).size());
}

/// Some GPUs narrow their PCIe link while they are idle. So the width counts only if it is all that
/// the card and its slot allow, or if the link has been found narrow under load.
Reading SettledPcieLanes(const Gpu& gpu) {
  const Readings& readings = gpu.sample.readings;
  const Reading& lanes = readings[Metric::kPcieLanes];
  if (!lanes || HasReason(gpu, "pcie_degraded")) return lanes;
  const bool is_widest = *lanes >= readings[Metric::kPcieMaxLanes].value_or(0) ||
                         lanes == readings[Metric::kPcieSlotLanes];
  return is_widest ? lanes : Absent(Missing::kStale);
}

Reading ReadingToReport(const Gpu& gpu, Metric metric) {
  if (metric == Metric::kUtilization) return UtilizationIn(gpu.sample.readings);
  return metric == Metric::kPcieLanes ? SettledPcieLanes(gpu) : gpu.sample.readings[metric];
}

GpuSummary SummarizeGpu(const Gpu& gpu) {
  GpuSummary summary{gpu.vendor, gpu.index, gpu.ordinal,    gpu.identity,
                     gpu.health, "",        gpu.allocation, gpu.sample.compute_mode};
  if (const HealthReason* worst = WorstFinding(gpu.reasons)) {
    summary.reason = TruncateToBytes(worst->message, kMaxTextBytes);
    summary.code = TruncateToBytes(worst->code, kMaxTextBytes);
    summary.action = TruncateToBytes(worst->action, kMaxTextBytes);
  }
  for (const Metric metric : kSummaryMetrics)
    summary.values.push_back(ReadingToReport(gpu, metric).value_or(NAN));
  summary.serial = TruncateToBytes(AttributeOf(gpu, "serial"), kMaxTextBytes);
  summary.vbios = TruncateToBytes(AttributeOf(gpu, "vbios_version"), kMaxTextBytes);
  summary.links = CountLinksUp(gpu);
  return summary;
}

}  // namespace

std::optional<double> GpuSummary::operator[](Metric metric) const {
  const std::size_t place = std::ranges::find(kSummaryMetrics, metric) - kSummaryMetrics.begin();
  if (place >= std::min(values.size(), kSummaryMetrics.size()) || !std::isfinite(values[place]))
    return std::nullopt;
  return values[place];
}

NodeSummary SummarizeNode(const Node& node) {
  NodeSummary summary{.simulated = !node.simulation.empty(),
                      .version = node.agent.version,
                      .runs_diag = true,
                      .runs_repairs = true,
                      .drain = node.drain,
                      .repairs = node.repairs};
  for (const Gpu& gpu : node.gpus) summary.gpus.push_back(SummarizeGpu(gpu));
  for (const DriverStatus& driver : node.drivers)
    summary.drivers.push_back({driver.vendor, driver.state, driver.version});
  // The loop takes the worst findings first, because a report has room for only so many.
  for (const Health severity : kAllValues<Health> | std::views::reverse) {
    for (const HealthReason& finding : node.findings) {
      if (finding.severity != severity || summary.findings.size() == NodeSummary::kMaxFindings)
        continue;
      HealthReason& sent = summary.findings.emplace_back(finding);
      Shorten({&sent.code, &sent.message, &sent.action});
    }
  }
  DrainStatus& drain = summary.drain;
  Shorten({&drain.operator_reason, &drain.scheduler_reason, &drain.problem});
  for (Repair& repair : summary.repairs) Shorten({&repair.cause, &repair.message, &repair.action});
  return summary;
}

bool EqualIgnoringReadings(const NodeSummary& a, const NodeSummary& b) {
  const auto state_of = [](const GpuSummary& g) {
    return std::tie(g.index, g.identity, g.health, g.allocation, g.compute_mode, g.code);
  };
  const auto kind_of = [](const HealthReason& r) { return std::tie(r.code, r.severity); };
  return std::ranges::equal(a.findings, b.findings, {}, kind_of, kind_of) &&
         a.drivers == b.drivers && a.version == b.version && a.listen == b.listen &&
         a.drain == b.drain && a.repairs == b.repairs &&
         std::ranges::equal(a.gpus, b.gpus, {}, state_of, state_of);
}

std::vector<std::string> PresentUuids(const NodeSummary& summary) {
  std::vector<std::string> uuids;
  for (const GpuSummary& gpu : summary.gpus) {
    if (gpu.index && gpu.health != Health::kLost &&
        !gpu.identity.uuid.starts_with(kUnidentifiedPrefix))
      uuids.push_back(gpu.identity.uuid);
  }
  return uuids;
}

std::string DisplayName(const HostIdentity& host) {
  return (host.name.empty() ? "the host" : host.name) + " at " + host.address;
}

NodeSummary AddLostGpus(const NodeSummary& before, NodeSummary report) {
  const std::size_t reported = report.gpus.size();
  for (const GpuSummary& known : before.gpus) {
    const std::string& uuid = known.identity.uuid;
    const auto same = [&](const GpuSummary& gpu) { return gpu.identity.uuid == uuid; };
    if (uuid.starts_with(kUnidentifiedPrefix) ||
        std::ranges::count(report.excluded_uuids, uuid) > 0 ||
        std::ranges::any_of(std::span(report.gpus).first(reported), same)) {
      continue;
    }
    report.gpus.push_back({.vendor = known.vendor,
                           .identity = known.identity,
                           .health = Health::kLost,
                           .reason = "the node no longer reports it",
                           .serial = known.serial,
                           .code = "vanished"});
  }
  report.excluded_uuids.clear();
  std::ranges::sort(report.gpus, {}, [](const GpuSummary& g) {
    return std::pair(g.index.value_or(INT32_MAX), std::string_view(g.identity.uuid));
  });
  return report;
}

}  // namespace gpuward
