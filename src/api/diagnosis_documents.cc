#include "api/diagnosis_documents.h"

#include "base/time/clock.h"
#include "usage/notes.h"

namespace gpuward::api {

void WriteConclusion(JsonWriter& json, const Conclusion& conclusion) {
  json.Key("diagnoses").Objects(conclusion.diagnoses, [&](const Diagnosis& diagnosis) {
    json.Field("code", EnumName(diagnosis.code));
    json.Field("title", TitleOf(diagnosis.code));
    json.Field("start", FormatTime(diagnosis.start));
    json.Field("end", FormatTime(diagnosis.end));
    json.Field("ongoing", diagnosis.ongoing);
    json.Key("gpus").Objects(diagnosis.gpus, [&](const JobGpu& gpu) {
      json.Key("node").TextOrNull(gpu.node);
      json.Field("index", gpu.index);
      json.Field("uuid", gpu.uuid);
      json.Key("partition_uuid").TextOrNull(gpu.partition_uuid);
      json.Field("rank", gpu.rank);
    });
    json.Field("evidence", diagnosis.evidence);
    json.Field("advice", diagnosis.advice);
    json.Field("text", DescribeDiagnosis(diagnosis, FormatTime));
    json.Field("runs_out_at", diagnosis.runs_out_at.transform(FormatTime));
  });
  json.Key("diagnosis_note").TextOrNull(conclusion.note);
}

}  // namespace gpuward::api
