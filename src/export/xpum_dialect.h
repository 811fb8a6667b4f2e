// Exports Intel GPUs under the metric names, units and labels of XPU Manager 1.x's exporter, so
// that existing dashboards keep working.
#pragma once

#include "export/metric_sink.h"
#include "model/node.h"

namespace gpuward::exporter {

void WriteXpum(MetricSink& out, const Node& node);

}  // namespace gpuward::exporter
