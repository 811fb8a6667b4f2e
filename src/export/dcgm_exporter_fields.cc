#include "export/dcgm_exporter_fields.h"

#include <algorithm>

#include "model/catalogue/dcgm_errors.h"
#include "model/catalogue/dcgm_fields.h"
#include "model/catalogue/dcgm_health.h"
#include "model/catalogue/dcgm_topology.h"

namespace gpuward::exporter {
namespace {

/// The values of the label `clock_event`, by the position of the reason's bit.
constexpr auto kClockEvents =
    NameList("gpu_idle", "clocks_setting", "power_cap", "hw_slowdown", "sync_boost", "sw_thermal",
             "hw_thermal", "hw_power_brake", "display_clocks");

/// The values of the label `health_watch`, in the order of `HealthSystem`. dcgm-exporter has none
/// for the switches and the network, which come last there.
constexpr auto kWatches =
    NameList("PCIE", "NVLINK", "MEM", "THERMAL", "POWER", "DRIVER", "INFOROM");

void AddEventCounts(MetricSink& out, const DcgmEntity& entity, LabelSet labels,
                    const DcgmEventWindow& window, DcgmEventWindow::Kind kind) {
  const bool of_xids = kind == DcgmEventWindow::Kind::kXid;
  labels.Add("window_size_in_ms", std::to_string(DcgmEventWindow::kLength.count()));
  const std::map<int, std::uint64_t> counts = window.CountsOf(*entity.gpu, kind);
  if (counts.empty() && entity[of_xids ? Metric::kLastXid : Metric::kThrottleIdle])
    out.AddSample(labels, 0);
  for (const auto& [code, count] : counts) {
    out.AddSample(of_xids
                      ? labels.With("xid", std::to_string(code))
                      : labels.With("clock_event", kClockEvents[static_cast<std::size_t>(code)]),
                  static_cast<double>(count));
  }
}

void AddHealthSample(MetricSink& out, const LabelSet& labels, std::string_view watch,
                     std::span<const SystemFinding> findings) {
  constexpr double kWarning = 10;
  constexpr double kFailure = 20;
  const LabelSet watched = labels.With("health_watch", watch);
  if (findings.empty()) {
    out.AddSample(watched.With("health_error_code", "DCGM_FR_OK"), 0);
    return;
  }
  const SystemFinding& worst = *std::ranges::max_element(findings, {}, &SystemFinding::severity);
  out.AddSample(
      watched.With("health_error_code", "DCGM_FR_" + std::string(ErrorForFinding(worst.code).name)),
      worst.severity == Health::kWarning ? kWarning : kFailure);
}

// DCGM reports the faults that end a GPU's service under the watch ALL.
void AddHealth(MetricSink& out, const DcgmEntity& entity, const LabelSet& labels) {
  std::vector<SystemFinding> failures;
  for (const HealthSystem system : kAllValues<HealthSystem>) {
    const SystemHealth health = CheckSystem(entity.node, entity.gpu, system);
    const auto position = static_cast<std::size_t>(system);
    if (health.checked && position < kWatches.size())
      AddHealthSample(out, labels, kWatches[position], health.findings);
    for (const SystemFinding& finding : health.findings) {
      if (finding.severity > Health::kWarning) failures.push_back(finding);
    }
  }
  if (IsUp(*entity.gpu) || !failures.empty()) AddHealthSample(out, labels, "ALL", failures);
}

void AddPeers(MetricSink& out, const DcgmEntity& entity, const LabelSet& labels) {
  constexpr double kNotSupported = 5;
  for (const Gpu& peer : entity.node.gpus) {
    if (&peer == entity.gpu || peer.vendor != entity.gpu->vendor || !peer.ordinal) continue;
    const std::optional<bool> linked = AreLinked(*entity.gpu, peer);
    if (!linked) continue;
    out.AddSample(labels.With("link_status", *linked ? "OK" : "NotSupported")
                      .Add("peer_gpu", std::to_string(*peer.ordinal)),
                  *linked ? 0 : kNotSupported);
  }
}

}  // namespace

bool IsCountedPerInstance(const DcgmField& field) {
  return field.dcgm.name != kDcgmHealthStatus && field.dcgm.name != kDcgmPeerStatus;
}

void AddExporterSamples(MetricSink& out, const DcgmField& field, const DcgmEntity& entity,
                        const LabelSet& labels, const DcgmEventWindow* window) {
  using enum DcgmEventWindow::Kind;
  if (field.dcgm.name == kDcgmHealthStatus) {
    AddHealth(out, entity, labels);
  } else if (field.dcgm.name == kDcgmPeerStatus) {
    AddPeers(out, entity, labels);
  } else if (window) {
    AddEventCounts(out, entity, labels, *window,
                   field.dcgm.name == kDcgmXidCount ? kXid : kThrottleReason);
  }
}

}  // namespace gpuward::exporter
