// Exports which of the node's jobs are stuck or have a straggler.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "export/metric_sink.h"
#include "model/diagnosis.h"

namespace gpuward::exporter {

/// Which of `kLiveDiagnoses` hold for one running job.
struct LiveDiagnoses {
  std::string_view job_kind;  ///< It refers to a constant.
  std::string job_id;
  std::vector<DiagnosisCode> raised;
};

void WriteJobDiagnoses(MetricSink& out, std::span<const LiveDiagnoses> jobs);

}  // namespace gpuward::exporter
