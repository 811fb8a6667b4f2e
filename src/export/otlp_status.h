// Exports how the agent's pushes over OTLP have fared, as the `gpuward_otlp_*` families.
#pragma once

#include <span>

#include "export/metric_sink.h"
#include "model/otlp.h"

namespace gpuward::exporter {

void WriteOtlpStatus(MetricSink& out, std::span<const OtlpStatus> signals);

}  // namespace gpuward::exporter
