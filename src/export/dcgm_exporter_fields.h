// Writes the DCGM_EXP_ fields, which dcgm-exporter computes itself. Each gives a GPU several
// series.
#pragma once

#include "export/dcgm_event_window.h"
#include "export/metric_sink.h"
#include "model/catalogue/dcgm.h"

namespace gpuward::exporter {

/// Whether the field has series for each MIG instance. The others describe only the whole GPU.
bool IsCountedPerInstance(const DcgmField& field);

/// Adds the entity's samples to the family that has been started. `window` may be null, and the
/// fields that count events then have no samples.
void AddExporterSamples(MetricSink& out, const DcgmField& field, const DcgmEntity& entity,
                        const LabelSet& labels, const DcgmEventWindow* window);

}  // namespace gpuward::exporter
