// Exports a node's GPUs under the `hw.*` names of OpenTelemetry's semantic conventions.
#pragma once

#include "export/otlp/metric_writer.h"

namespace gpuward::exporter::otlp {

/// Writes only whole GPUs, so that a sum over a metric counts no partition or tile twice.
void WriteHardwareMetrics(MetricWriter& out, const Node& node);

}  // namespace gpuward::exporter::otlp
