#include "export/otlp/requests.h"

#include "export/otlp/hardware_metrics.h"
#include "export/otlp/native_sink.h"
#include "export/owners.h"

namespace gpuward::exporter::otlp {
namespace {

enum LogRecordField : pbf_tag_type {
  kTime = 1,
  kSeverityNumber = 2,
  kSeverityText = 3,
  kBody = 5,
  kAttributes = 6,
  kObservedTime = 11,
  kEventName = 12,
};
constexpr pbf_tag_type kStringValue = 1;

struct Severity {
  int number;
  std::string_view text;
};

Severity SeverityOf(const Event& event) {
  const bool has_cleared =
      event.kind == EventKind::kCleared || event.kind == EventKind::kJobCleared;
  if (has_cleared || event.reason.severity == Health::kOk) return {9, "INFO"};
  return event.reason.severity == Health::kWarning ? Severity{13, "WARN"} : Severity{17, "ERROR"};
}

std::string AttributesOf(const Node& node, const Event& event) {
  std::string bytes;
  AttributeWriter attributes(bytes, kAttributes);
  attributes.Text("log.record.uid", fmt::format("{}/{}", node.name, event.id));
  attributes.Text("hw.id", event.uuid);
  attributes.Text("hw.name", HardwareName(event.index));
  attributes.Integer("gpuward.id", event.id);
  attributes.Text("gpuward.kind", EnumName(event.kind));
  attributes.Text("gpuward.code", event.reason.code);
  attributes.Text("gpuward.severity", EnumName(event.reason.severity));
  attributes.Text("gpuward.cause", EnumName(event.cause));
  attributes.Text("gpuward.health", EnumName(event.health));
  attributes.Text("gpuward.partition_uuid", event.partition_uuid);
  attributes.Text("gpuward.action", event.reason.action);
  attributes.Text("gpuward.detail", event.detail);
  attributes.Text("gpuward.job_id", event.job_id);
  if (event.xid) attributes.Integer("gpuward.xid", *event.xid);
  return bytes;
}

}  // namespace

Batch EncodeMetrics(const Node& node, const AgentStatus& status,
                    std::span<const LiveDiagnoses> jobs, const OtlpContent& content,
                    SumTracker& sums) {
  MetricWriter out(node.time, content.temporality, sums);
  WriteHardwareMetrics(out, node);
  if (content.gpuward_metrics) {
    NativeSink sink(out, WallTimeOf(node, {}));
    WriteNative(sink, node, status, node.taken_at);
    WriteOwners(sink, node);
    WriteJobDiagnoses(sink, jobs);
  }
  const Batch metrics = std::move(out).Finish();
  return {EncodeRequest(node, content.resource_attributes, metrics.body), metrics.items};
}

Batch EncodeEvent(const Node& node, const Event& event, const OtlpContent& content) {
  std::string bytes = AttributesOf(node, event);
  pbf_writer record(bytes);
  AddTime(record, kTime, event.reason.since);
  AddTime(record, kObservedTime, node.time);
  const Severity severity = SeverityOf(event);
  record.add_enum(kSeverityNumber, severity.number);
  AddText(record, kSeverityText, severity.text);
  AddText(record, kEventName, fmt::format("gpuward.{}", EnumName(event.kind)));
  record.add_message(kBody, grpc::WriteMessage([&](pbf_writer& body) {
                       AddText(body, kStringValue, event.reason.message);
                     }));
  std::string records;
  pbf_writer(records).add_message(kRecordField, bytes);
  return {EncodeRequest(node, content.resource_attributes, records), 1};
}

}  // namespace gpuward::exporter::otlp
