// Writes a job's diagnoses as JSON. schemas.yaml describes the fields.
#pragma once

#include "base/formats/json_writer.h"
#include "usage/diagnosis/conclusion.h"

namespace gpuward::api {

/// Writes the fields "diagnoses" and "diagnosis_note" into an open object.
void WriteConclusion(JsonWriter& json, const Conclusion& conclusion);

}  // namespace gpuward::api
