#include "api/fleet_documents.h"

#include <algorithm>
#include <cmath>

#include "api/drain_document.h"
#include "api/gpu_documents.h"
#include "base/text/strings.h"
#include "base/time/clock.h"
#include "model/catalogue/catalogue.h"

namespace gpuward::api {
namespace {

void WriteGpu(JsonWriter& json, const GpuSummary& gpu, std::span<const DriverStatus> drivers) {
  WriteIdentity(json, gpu.AsGpu());
  json.Key("serial").TextOrNull(gpu.serial);
  const auto driver = std::ranges::find(drivers, gpu.vendor, &DriverStatus::vendor);
  json.Key("driver_version").TextOrNull(driver == drivers.end() ? "" : driver->version);
  json.Key("vbios_version").TextOrNull(gpu.vbios);
  json.Field("links_up", gpu.links);
  json.Field("health", EnumName(gpu.health));
  json.Key("reason").TextOrNull(gpu.reason);
  json.Field("compute_mode", gpu.compute_mode.transform(EnumName<ComputeMode>));
  json.Field("allocation", EnumName(gpu.allocation));
  WriteHolders(json, HasDetails(gpu) ? &gpu.holders : nullptr);
  json.Field("idle_seconds",
             gpu.idle_seconds.transform([](double s) { return std::round(s * 10) / 10; }));
  json.Field("idle_is_lower_bound", gpu.idle_is_lower_bound);
  json.Key("metrics").Object([&] {
    for (const Metric metric : kSummaryMetrics) {
      if (const auto value = gpu[metric]) json.Field(InfoOf(metric).key, *value);
    }
  });
}

void WriteScheduler(JsonWriter& json, const NodeView& node) {
  const DrainStatus& drain = node.summary.drain;
  json.Key("scheduler");
  if (!node.IsConnected() || drain.scheduler == Scheduler::kNone) {
    json.Null();
    return;
  }
  json.Object([&] {
    json.Field("name", EnumName(drain.scheduler));
    json.Field("state", EnumName(drain.state));
    json.Key("reason").TextOrNull(drain.scheduler_reason);
    json.Field("has_jobs", drain.has_jobs);
    json.Key("problem").TextOrNull(drain.problem);
  });
}

void WriteNode(JsonWriter& json, const NodeView& node) {
  json.Field("node", node.name);
  json.Field("simulated", node.summary.simulated);
  json.Field("state", EnumName(node.state));
  json.Key("reason").TextOrNull(node.reason);
  json.Field("since", node.since.transform(FormatTime));
  json.Key("action").TextOrNull(ReconnectAdviceFor(node));
  json.Field("drained", node.drained);
  WriteDrain(json, DrainOf(node), node.name);
  WriteScheduler(json, node);
  json.Key("address").TextOrNull(node.address);
  json.Field("reported_at", node.reported_at.transform(FormatTime));
  json.Key("version").TextOrNull(node.summary.version);
  json.Field("health", node.health.transform(EnumName<Health>));
  json.Key("trouble").TextOrNull(node.problem);
  WriteNodeFindings(json, node.summary.findings);
  json.Key("model").TextOrNull(node.model);
  json.Field("expected_gpus", node.gpus);
  json.Field("declared_gpus",
             node.declared.transform([](const NodeDeclaration& d) { return d.gpus; }));
  json.Field("missing_gpus", node.missing);
  json.Field("free_gpus", node.free);
  json.Field("utilization_ratio", node.utilization);
  json.Field("power_watts", node.power_watts);
  json.Key("host").TextOrNull(node.host_name);
  json.Key("refused_hosts").Objects(node.refused_hosts, [&](const RefusedHost& refused) {
    json.Key("host").TextOrNull(refused.host.name);
    json.Field("address", refused.host.address);
    json.Key("gpus").Array(refused.host.gpus, [&](const std::string& uuid) { json.Value(uuid); });
    json.Field("refused_at", FormatTime(refused.refused_at));
  });
  json.Key("duplicate_uuids").Objects(node.duplicate_uuids, [&](const DuplicateUuid& duplicate) {
    json.Field("uuid", duplicate.uuid);
    json.Field("other_node", duplicate.other_node);
  });
}

}  // namespace

std::string NodeJson(const NodeView& node) {
  return JsonObject([&](JsonWriter& json) { WriteNode(json, node); });
}

std::string NodesJson(std::span<const NodeView> nodes, bool with_gpus) {
  return JsonObject([&](JsonWriter& json) {
    json.Key("nodes").Objects(nodes, [&](const NodeView& node) {
      WriteNode(json, node);
      if (with_gpus)
        json.Key("gpus").Objects(node.summary.gpus, [&](const GpuSummary& gpu) {
          WriteGpu(json, gpu, node.summary.drivers);
        });
    });
  });
}

std::string TokensJson(std::span<const Token> tokens, std::string_view secret) {
  return JsonObject([&](JsonWriter& json) {
    json.Key("tokens").Objects(tokens, [&](const Token& token) {
      json.Field("name", token.name);
      json.Field("role", EnumName(token.role));
      json.Field("created", FormatTime(token.created));
      json.Field("creator", token.creator);
      json.Field("expires", token.expires.transform(FormatTime));
      json.Key("hosts").TextOrNull(token.hosts);
      json.Field("reusable", token.reusable);
      if (!secret.empty()) json.Field("token", secret);
    });
  });
}

std::string TokenText(std::string_view secret, std::string_view pin) {
  return fmt::format("gpuward_{}_{}", secret, pin);
}

std::optional<std::string> AuthorityPinOf(std::string_view token) {
  const auto parts = Split(token, '_');
  const auto is_hex = [](std::string_view text) {
    return !text.empty() && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
  };
  if (parts.size() != 3 || parts[0] != "gpuward" || !is_hex(parts[1]) || !is_hex(parts[2]))
    return std::nullopt;
  return std::string(parts[2]);
}

}  // namespace gpuward::api
