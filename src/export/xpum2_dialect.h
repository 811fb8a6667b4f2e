// Exports Intel GPUs under the `hw_*` names, units and labels that XPU Manager 2 has in Prometheus,
// so that existing dashboards keep working.
#pragma once

#include "export/metric_sink.h"
#include "model/node.h"

namespace gpuward::exporter {

/// As in XPU Manager 2, a value that each tile has gets no series for the whole GPU.
void WriteXpum2(MetricSink& out, const Node& node);

}  // namespace gpuward::exporter
