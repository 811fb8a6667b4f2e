// Exports AMD GPUs under the metric names, units and labels of AMD's device-metrics-exporter, so
// that existing dashboards keep working.
#pragma once

#include <string_view>

#include "export/metric_sink.h"
#include "model/node.h"

namespace gpuward::exporter {

/// Each name starts with `prefix`. As in AMD's exporter, a partitioned GPU has series for each
/// partition, and its first partition also reports what belongs to the whole GPU.
void WriteAmd(MetricSink& out, const Node& node, std::string_view prefix);

}  // namespace gpuward::exporter
