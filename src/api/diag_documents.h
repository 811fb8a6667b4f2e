// The JSON of a diagnostic run, which `gpuward diag --json` and the HTTP API share. These functions
// may be called on any thread.
#pragma once

#include <span>
#include <string>

#include "base/formats/json_writer.h"
#include "model/diagnostic.h"
#include "model/node.h"

namespace gpuward::api {

/// Writes all fields of the report but its devices.
void WriteDiagOverview(JsonWriter& json, const DiagReport& report);
void WriteDiagReport(JsonWriter& json, const DiagReport& report);
// `as_of` is set if a server answers from its own records. It is when the node last sent any.
std::string DiagReportJson(const DiagReport& report, std::optional<WallTime> as_of = {});
std::string DiagRunsJson(const Node& node, std::span<const DiagReport> reports,
                         std::optional<WallTime> as_of = {});

}  // namespace gpuward::api
