// Exports NVIDIA GPUs under the metric names, units and labels of dcgm-exporter, so that existing
// dashboards keep working.
#pragma once

#include <span>

#include "export/dcgm_event_window.h"
#include "export/metric_sink.h"
#include "model/catalogue/dcgm.h"

namespace gpuward::exporter {

/// Writes a family for each of `counters`. As in dcgm-exporter, a GPU that has MIG instances gets a
/// series for each GPU instance, and no series for the whole GPU. Without a `window`, the fields
/// that count recent events have no series.
void WriteDcgm(MetricSink& out, const Node& node, std::span<const DcgmCounter> counters,
               const DcgmEventWindow* window = nullptr);

}  // namespace gpuward::exporter
