// Exports a node under gpuward's own metric names, which start with `gpuward_`.
#pragma once

#include "export/metric_sink.h"
#include "model/node.h"
#include "model/notification_target.h"
#include "model/otlp.h"

namespace gpuward::exporter {

/// The facts about the agent that are exported, but are not part of a `Node`.
struct AgentStatus {
  std::size_t probes = 0;      ///< The number of probe processes.
  bool config_loaded = true;   ///< False if the last reload failed.
  int on_change_failures = 0;  ///< How many runs of `health.on_change` have failed in a row.
  std::vector<NotificationTarget> notification_targets = {};
  std::vector<OtlpStatus> otlp = {};  ///< One for each signal that the agent pushes.
};

/// `now` is the time since boot, from which the samples' ages are computed.
void WriteNative(MetricSink& out, const Node& node, const AgentStatus& status,
                 std::chrono::nanoseconds now);

}  // namespace gpuward::exporter
