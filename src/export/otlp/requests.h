// Encodes the requests that an agent pushes. These functions do no I/O.
#pragma once

#include "export/job_diagnoses.h"
#include "export/native.h"
#include "export/otlp/encoding.h"
#include "export/otlp/sum_tracker.h"
#include "model/event.h"

namespace gpuward::exporter::otlp {

/// Returns the `hw.*` metrics, and what /metrics has under gpuward's own names.
Batch EncodeMetrics(const Node& node, const AgentStatus& status,
                    std::span<const LiveDiagnoses> jobs, const OtlpContent& content,
                    SumTracker& sums);

/// Returns the event as a log record. The caller must have removed what the receiver may not see.
Batch EncodeEvent(const Node& node, const Event& event, const OtlpContent& content);

}  // namespace gpuward::exporter::otlp
