#include "export/job_diagnoses.h"

#include <algorithm>

namespace gpuward::exporter {

void WriteJobDiagnoses(MetricSink& out, std::span<const LiveDiagnoses> jobs) {
  out.StartFamily({"gpuward_job_diagnosis", MetricType::kGauge,
                   "1 if the running job is stuck, or has a straggler, as the code says."});
  for (const LiveDiagnoses& job : jobs) {
    const LabelSet labels = LabelSet().Add("job_kind", job.job_kind).Add("job_id", job.job_id);
    for (const DiagnosisCode code : kLiveDiagnoses)
      out.AddSample(labels.With("code", EnumName(code)),
                    std::ranges::count(job.raised, code) > 0 ? 1 : 0);
  }
}

}  // namespace gpuward::exporter
