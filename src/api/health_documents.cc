#include "api/health_documents.h"

#include <algorithm>

#include "api/gpu_documents.h"
#include "base/time/clock.h"
#include "control/event_text.h"
#include "model/health_checks.h"

namespace gpuward::api {
namespace {

void WriteChecks(JsonWriter& json, std::span<const CheckResult> results) {
  json.Key("checks").Objects(results, [&](const CheckResult& result) {
    json.Field("name", result.check->name);
    json.Field("result", EnumName(result.outcome));
    json.Field("reason", result.reason);
  });
}

}  // namespace

NodeHealthStatus HealthStatusOf(const Node& node) {
  if (node.gpus.empty() || !node.ready || IsStale(node, SinceBoot(), BootId()))
    return NodeHealthStatus::kUnknown;
  const Health worst =
      std::max(std::ranges::max(node.gpus, {}, &Gpu::health).health, HealthOfNodeItself(node));
  if (worst > Health::kWarning) return NodeHealthStatus::kCritical;
  const bool driver_has_problem = std::ranges::any_of(
      node.drivers, [](const DriverStatus& driver) { return driver.state != DriverState::kOk; });
  return worst == Health::kWarning || driver_has_problem || !node.agent.store_error.empty()
             ? NodeHealthStatus::kWarning
             : NodeHealthStatus::kOk;
}

std::string HealthJson(const Node& node, bool verbose) {
  return JsonObject([&](JsonWriter& json) {
    WriteHeading(json, node);
    json.Field("status", EnumName(HealthStatusOf(node)));
    json.Key("store_error").TextOrNull(node.agent.store_error);
    json.Key("kernel_log_error").TextOrNull(node.agent.kernel_log_error);
    WriteNodeHealth(json, node);
    if (verbose) WriteChecks(json, CheckResultsOf(node));
    json.Key("gpus").Objects(node.gpus, [&](const Gpu& gpu) {
      WriteIdentity(json, gpu);
      WriteHealth(json, gpu);
      json.Key("xids").Object([&] {
        for (const XidCount& xid : gpu.xids) json.Field(std::to_string(xid.code), xid.count);
      });
      if (verbose) WriteChecks(json, CheckResultsOf(node, gpu));
    });
  });
}

void WriteEvent(JsonWriter& json, const Event& event) {
  json.Field("id", event.id);
  json.Field("time", FormatTime(event.reason.since));
  json.Field("kind", EnumName(event.kind));
  json.Field("code", event.reason.code);
  json.Field("severity", EnumName(event.reason.severity));
  json.Field("cause", EnumName(event.cause));
  json.Field("index", event.index);
  json.Field("uuid", event.uuid);
  json.Key("partition_uuid").TextOrNull(event.partition_uuid);
  json.Field("health", EnumName(event.health));
  json.Field("message", event.reason.message);
  json.Key("action").TextOrNull(event.reason.action);
  json.Field("xid", event.xid);
  json.Key("process");
  event.process ? json.Object([&] { WriteProcess(json, *event.process); }) : json.Null();
  json.Key("detail").TextOrNull(event.detail);
  json.Key("job_id").TextOrNull(event.job_id);
}

std::string EventsJson(const Node& node, std::span<const Event> events,
                       std::string_view store_error, std::optional<WallTime> as_of) {
  return JsonObject([&](JsonWriter& json) {
    WriteHeading(json, node);
    if (as_of) json.Field("as_of", FormatTime(*as_of));
    json.Key("store_error").TextOrNull(store_error);
    json.Key("events").Objects(events, [&](const Event& event) {
      WriteEvent(json, event);
      json.Field("subject", CurrentSubjectOf(event, node));
    });
  });
}

std::string EventJson(const Node& node, const Event& event) {
  return JsonObject([&](JsonWriter& json) {
    json.Field("node", node.name);
    json.Field("simulated", !node.simulation.empty());
    WriteEvent(json, event);
  });
}

}  // namespace gpuward::api
