#include "api/diag_documents.h"

#include "api/gpu_documents.h"
#include "api/text_array.h"
#include "base/time/clock.h"
#include "model/diag_text.h"

namespace gpuward::api {
namespace {

void WriteTest(JsonWriter& json, const TestResult& result) {
  json.Field("name", EnumName(result.test));
  json.Field("verdict", EnumName(result.verdict));
  json.Field("measured", result.measured);
  json.Field("expected", result.expected);
  json.Key("unit").TextOrNull(result.measured ? EnumName(result.unit) : "");
  json.Key("expected_from").TextOrNull(result.expected_from);
  json.Field("message", result.message);
  json.Key("action").TextOrNull(result.action);
  json.Key("peer_uuid").TextOrNull(result.peer_uuid);
  json.Key("figures").Object([&] {
    for (const DiagFigure& figure : result.figures) json.Field(figure.name, figure.value);
  });
}

void WriteDevice(JsonWriter& json, const DeviceDiagnosis& device) {
  json.Field("index", device.index);
  json.Field("uuid", device.uuid);
  json.Field("gpu_uuid", device.gpu_uuid);
  json.Key("name").TextOrNull(device.name);
  json.Key("profile").TextOrNull(device.profile);
  // While tests are still to come, only a failure is certain.
  const Verdict verdict = VerdictOf(device);
  json.Field("verdict",
             EnumName(device.under_test ? std::max(verdict, Verdict::kNotTested) : verdict));
  json.Key("tests").Objects(device.tests, [&](const TestResult& test) { WriteTest(json, test); });
  json.Key("skipped").Objects(device.skipped, [&](const SkippedTest& skipped) {
    json.Field("name", EnumName(skipped.test));
    json.Field("reason", skipped.reason);
  });
}

}  // namespace

void WriteDiagOverview(JsonWriter& json, const DiagReport& report) {
  json.Field("node", report.node);
  json.Field("id", report.id);
  json.Field("simulated", !report.simulation.empty());
  json.Field("level", EnumName(report.level));
  json.Field("start", FormatTime(report.started_at));
  json.Field("end", report.ended_at.transform(FormatTime));
  json.Key("verdict").TextOrNull(report.ended_at ? EnumName(VerdictOf(report)) : "");
  json.Key("running").TextOrNull(report.running ? EnumName(*report.running) : "");
  json.Field("progress_ratio", report.progress_ratio);
  json.Field("scope", ScopeOf(report));
  json.Field("summary", CountVerdicts({&report, 1}));
  WriteTexts(json.Key("failed_tests"), FailedTests(report));
}

void WriteDiagReport(JsonWriter& json, const DiagReport& report) {
  WriteDiagOverview(json, report);
  json.Key("gpus").Objects(report.devices,
                           [&](const DeviceDiagnosis& device) { WriteDevice(json, device); });
}

std::string DiagReportJson(const DiagReport& report, std::optional<WallTime> as_of) {
  return JsonObject([&](JsonWriter& json) {
    WriteDiagReport(json, report);
    if (as_of) json.Field("as_of", FormatTime(*as_of));
  });
}

std::string DiagRunsJson(const Node& node, std::span<const DiagReport> reports,
                         std::optional<WallTime> as_of) {
  return JsonObject([&](JsonWriter& json) {
    WriteHeading(json, node);
    if (as_of) json.Field("as_of", FormatTime(*as_of));
    json.Key("runs").Objects(reports,
                             [&](const DiagReport& report) { WriteDiagReport(json, report); });
  });
}

}  // namespace gpuward::api
